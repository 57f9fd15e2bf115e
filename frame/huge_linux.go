package frame

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// adviseHugePages asks for a large block to be mapped in huge pages. Frames are visited in no order, and with
// small pages most visits to those of a large fabric would miss the TLB.
func adviseHugePages(block []Frame) {
	const huge = 2 << 20
	memory := unsafe.Slice((*byte)(unsafe.Pointer(&block[0])), len(block)*int(unsafe.Sizeof(block[0])))
	skip := int(-uintptr(unsafe.Pointer(&memory[0])) % huge)
	if whole := (len(memory) - skip) / huge * huge; whole > 0 {
		_ = unix.Madvise(memory[skip:skip+whole], unix.MADV_HUGEPAGE) // only advice
	}
}
