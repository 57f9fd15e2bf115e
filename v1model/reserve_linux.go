package v1model

import "golang.org/x/sys/unix"

// reserve returns zeroed memory whose pages take up room only once they are touched, and how to release it, if the
// garbage collector does not.
func reserve(size int) (memory []byte, release func([]byte)) {
	memory, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_NORESERVE)
	if err != nil {
		return make([]byte, size), nil
	}
	_ = unix.Madvise(memory, unix.MADV_NOHUGEPAGE) // advice only: with huge pages, one cell would cost 2 MiB
	return memory, func(memory []byte) { _ = unix.Munmap(memory) }
}
