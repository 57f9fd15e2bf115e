//go:build unix

package native

import (
	"runtime"
	"unsafe"

	"golang.org/x/sys/cpu"
	"golang.org/x/sys/unix"

	"github.com/weft-lab/weft/v1model/internal/ir"
)

// Code is a compiled function.
type Code struct {
	start *byte
	sites []any
}

// enter jumps to code with answer in RAX. If it stops for a Call, result is the site and resume is how far from the
// start of the function it goes on; otherwise resume is 0.
//
//go:noescape
func enter(code, memory, packet *byte, state *uint64, answer uint64) (result, resume uint64)

// Compile returns machine code for f, or nil if the processor is too old, the system gives no executable memory, or f
// has too many values at once.
func Compile(f *ir.Func) *Code {
	if !cpu.X86.HasBMI2 {
		return nil
	}
	text := generate(f)
	if text == nil {
		return nil
	}
	pages, err := unix.Mmap(-1, 0, len(text), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return nil
	}
	release := func(pages []byte) { _ = unix.Munmap(pages) }
	copy(pages, text)
	if unix.Mprotect(pages, unix.PROT_READ|unix.PROT_EXEC) != nil {
		release(pages)
		return nil
	}
	c := &Code{start: &pages[0], sites: f.Sites}
	runtime.AddCleanup(c, release, pages)
	return c
}

// Run is ir.Func.Run, without the checks.
func (c *Code) Run(m *ir.Machine, packet []byte, state []uint64) uint64 {
	memory := unsafe.SliceData(m.Memory)
	result, resume := enter(c.start, memory, unsafe.SliceData(packet), unsafe.SliceData(state), 0)
	for resume != 0 {
		answer := m.Host.Call(c.sites[result])
		result, resume = enter((*byte)(unsafe.Add(unsafe.Pointer(c.start), resume)), memory, unsafe.SliceData(packet), unsafe.SliceData(state), answer)
	}
	runtime.KeepAlive(c)
	runtime.KeepAlive(m)
	return result
}
