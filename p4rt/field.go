package p4rt

import (
	"fmt"
	"strconv"

	configv1 "github.com/p4lang/p4runtime/go/p4/config/v1"

	"github.com/weft-lab/weft/p4rt/internal/schema"
)

// A Field is what an entry asks of one key. Fields may be compared with ==.
//
// Bits outside a prefix or mask are cleared, and a field that matches everything
// is left out of the message, as P4Runtime demands.
type Field struct {
	value, second uint64 // second is a mask, or the high end of a range
	wide          string // both in place of those, at equal lengths, if either exceeds 64 bits
	prefix        int32
	kind          configv1.MatchField_MatchType
}

// Exact matches v alone.
func Exact(v uint64) Field { return Field{kind: configv1.MatchField_EXACT, value: v} }

// LPM matches the first prefix bits of v, counted from the top of the key.
func LPM(v uint64, prefix int) Field {
	return Field{kind: configv1.MatchField_LPM, value: v, prefix: int32(min(max(prefix, -1), 1<<31-1))}
}

// Ternary matches the bits of v that are set in mask.
func Ternary(v, mask uint64) Field {
	return Field{kind: configv1.MatchField_TERNARY, value: v, second: mask}
}

// Range matches lo to hi, both included.
func Range(lo, hi uint64) Field { return Field{kind: configv1.MatchField_RANGE, value: lo, second: hi} }

// Optional matches v alone, in a key that other entries may leave out.
func Optional(v uint64) Field { return Field{kind: configv1.MatchField_OPTIONAL, value: v} }

// ExactBytes is Exact for a big-endian value of any length.
func ExactBytes(v []byte) Field { return Exact(0).with(v, nil) }

// LPMBytes is LPM for a big-endian value of any length.
func LPMBytes(v []byte, prefix int) Field { return LPM(0, prefix).with(v, nil) }

// TernaryBytes is Ternary for big-endian values of any length.
func TernaryBytes(v, mask []byte) Field { return Ternary(0, 0).with(v, mask) }

// RangeBytes is Range for big-endian values of any length.
func RangeBytes(lo, hi []byte) Field { return Range(0, 0).with(lo, hi) }

// OptionalBytes is Optional for a big-endian value of any length.
func OptionalBytes(v []byte) Field { return Optional(0).with(v, nil) }

func (f Field) with(value, second []byte) Field {
	if width := max(schema.BitLen(value), schema.BitLen(second)); width > 64 {
		f.wide = string(schema.Pad(value, width)) + string(schema.Pad(second, width))
	} else {
		f.value, f.second = schema.Uint(value), schema.Uint(second)
	}
	return f
}

func (f Field) numbers() (value, second number) {
	half := len(f.wide) / 2
	return number{f.value, f.wide[:half]}, number{f.second, f.wide[half:]}
}

// String writes the field as P4 would, but for a prefix, which follows a slash.
func (f Field) String() string {
	value, second := f.numbers()
	switch f.kind {
	case configv1.MatchField_LPM:
		return fmt.Sprintf("%s/%d", value.hex(), f.prefix)
	case configv1.MatchField_TERNARY:
		return value.hex() + "&&&" + second.hex()
	case configv1.MatchField_RANGE:
		return value.String() + ".." + second.String()
	}
	return value.String()
}

// A number is small, unless it has wide bytes.
type number struct {
	small uint64
	wide  string
}

func (n number) hex() string {
	if n.wide != "" {
		return fmt.Sprintf("%#x", schema.Canonical([]byte(n.wide)))
	}
	return "0x" + strconv.FormatUint(n.small, 16)
}

// String uses hexadecimal for what is more likely an address than a quantity.
func (n number) String() string {
	if n.wide != "" || n.small >= 1<<24 {
		return n.hex()
	}
	return strconv.FormatUint(n.small, 10)
}
