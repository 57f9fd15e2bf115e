// Package units holds the three quantities that Weft counts in: time, rate and size.
//
// All are integers, so arithmetic on them gives the same answer on every machine.
// Each is written with its unit ("1us", "100G", "64KiB"), and its String method
// gives text that parses back to exactly the same value.
package units

import (
	"math"
	"math/bits"
)

// Time is an instant or a duration, in picoseconds.
type Time int64

// Common durations.
const (
	Picosecond  Time = 1
	Nanosecond       = 1000 * Picosecond
	Microsecond      = 1000 * Nanosecond
	Millisecond      = 1000 * Microsecond
	Second           = 1000 * Millisecond

	// Never is later than any instant of a run, and adding a duration to it does not overflow.
	Never Time = 1 << 62
)

// Rate is a speed in bits per second.
type Rate int64

// Common rates.
const (
	Kbps Rate = 1000
	Mbps      = 1000 * Kbps
	Gbps      = 1000 * Mbps
	Tbps      = 1000 * Gbps
)

// Size is a number of bytes.
type Size int64

// Common sizes. KB is 1,000 bytes and KiB is 1,024.
const (
	KB  Size = 1000
	MB       = 1000 * KB
	GB       = 1000 * MB
	TB       = 1000 * GB
	KiB Size = 1 << 10
	MiB Size = 1 << 20
	GiB Size = 1 << 30
	TiB Size = 1 << 40
)

// Time returns how long n bytes take at rate r, rounded down to a picosecond and at most Never.
func (r Rate) Time(n Size) Time {
	return min(Time(MulDiv(int64(n), 8*int64(Second), int64(r))), Never)
}

// Bytes returns how many whole bytes pass in t at rate r.
func (r Rate) Bytes(t Time) Size {
	return Size(MulDiv(int64(r), int64(t), 8*int64(Second)))
}

// MulDiv returns a*b/c rounded down, with no overflow in the product. No argument may be negative.
// A result that does not fit, or a zero c, gives math.MaxInt64.
func MulDiv(a, b, c int64) int64 {
	hi, lo := bits.Mul64(uint64(a), uint64(b))
	if hi >= uint64(c) {
		return math.MaxInt64
	}
	q, _ := bits.Div64(hi, lo, uint64(c))
	return int64(min(q, math.MaxInt64))
}
