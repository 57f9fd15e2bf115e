package schema

import "math/bits"

// The functions here work on unsigned big-endian numbers, and never change their arguments.

// Canonical returns b as P4Runtime prefers it: without leading zeros, and zero as one byte.
func Canonical(b []byte) []byte {
	if len(b) == 0 {
		return []byte{0}
	}
	for len(b) > 1 && b[0] == 0 {
		b = b[1:]
	}
	return b
}

// BitLen returns the number of bits that b needs.
func BitLen(b []byte) int {
	for i, x := range b {
		if x != 0 {
			return 8*(len(b)-i-1) + bits.Len8(x)
		}
	}
	return 0
}

// Size returns the number of bytes in a field of width bits.
func Size(width int) int { return (width + 7) / 8 }

// Pad returns b, which must fit in width bits, at the field's full size. The result may share b's memory.
func Pad(b []byte, width int) []byte {
	n := Size(width)
	if len(b) >= n {
		return b[len(b)-n:]
	}
	full := make([]byte, n)
	copy(full[n-len(b):], b)
	return full
}

// Prefix returns the mask that has the first n of width bits set.
func Prefix(n, width int) []byte {
	mask := make([]byte, Size(width))
	for i := range mask {
		mask[i] = PrefixByte(n, width, i)
	}
	return mask
}

// PrefixByte returns byte i of Prefix(n, width).
func PrefixByte(n, width, i int) byte {
	spare := 8*Size(width) - width
	m := ^(byte(0xff) >> max(0, spare+n-8*i))
	if i == 0 {
		m &= 0xff >> spare
	}
	return m
}

// AllOnes reports whether b is the largest number of width bits.
func AllOnes(b []byte, width int) bool {
	ones := 0
	for _, x := range b {
		ones += bits.OnesCount8(x)
	}
	return ones == width && BitLen(b) == width
}

// Uint returns the low 64 bits of b.
func Uint(b []byte) (v uint64) {
	for _, x := range b {
		v = v<<8 | uint64(x)
	}
	return v
}
