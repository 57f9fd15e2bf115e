//go:build !linux

package v1model

// reserve returns zeroed memory, which the garbage collector releases.
func reserve(size int) (memory []byte, release func([]byte)) { return make([]byte, size), nil }
