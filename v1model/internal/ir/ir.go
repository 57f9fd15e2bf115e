// Package ir is the engine's intermediate representation: 64-bit operations in a graph without loops.
//
// A Builder optimises as it goes. It folds constants, shares equal expressions and tracks which bits of
// each value can be set. Values without effects belong to no block: Finish throws away those that nothing
// needs and computes the others only on the paths that need them. The outcome is a Func, a flat list of
// instructions, which Run interprets and package native turns into machine code.
package ir

import (
	"fmt"
	"math/bits"
	"strings"
)

// An Op is an operation. Comparisons are unsigned and give 0 or 1. Shifts count modulo 64.
type Op uint8

// The operations. An address is Region's start + A + Imm, and Size bytes are accessed there.
const (
	Const Op = iota
	Add
	Sub
	Mul
	MulHi // the upper half of the 128-bit product
	Div   // B is never 0
	Mod   // B is never 0
	And
	Or
	Xor
	Shl
	Shr
	Sar
	Eq
	Ne
	Lt
	Le
	Select // B if A is not 0, and otherwise C
	alias  // of A; not in a Func
	Read   // from memory that does not change while it matters, so at any time
	ReadBE // the same, big-endian

	Load    // from memory that changes, so in order
	Store   // B
	StoreBE // B, big-endian
	Call    // the machine's Host, with Sites[Imm]
	keep    // has A computed by this point; not in a Func
	phi     // not in a Func, which has a Move on each way in
	Move
	Jump   // to Imm
	Branch // to Imm if A is 0 (Size 0), or if it is not (Size 1)
	Return // A
)

var opNames = strings.Fields("const add sub mul mulhi div mod and or xor shl shr sar eq ne lt le select alias " +
	"read readbe load store storebe call keep phi move jump branch return")

func (op Op) String() string { return opNames[op] }

// IsCompare reports whether op is a comparison.
func (op Op) IsCompare() bool { return op >= Eq && op <= Le }

// Commutes reports whether op's operands may be swapped.
func (op Op) Commutes() bool {
	return op == Add || op == Mul || op == MulHi || op == And || op == Or || op == Xor || op == Eq || op == Ne
}

func (op Op) floats() bool { return op <= ReadBE }

// A Region is a piece of memory. Those from FirstRegion on are set with Machine.SetRegion.
type Region int32

// The regions that every run has.
const (
	Packet Region = iota
	State
	Memory
	FirstRegion
)

// A Value names a result. The zero Value is the constant 0.
type Value int32

// An Instr is an instruction of a Func. Operands that it does not use are 0.
type Instr struct {
	Op           Op
	Size         uint8
	Region       Region
	Dst, A, B, C Value
	Imm          uint64
}

// A Func is finished code. Its jumps all go forward, so it ends.
type Func struct {
	Code   []Instr
	Consts []uint64 // the first values
	Values int
	Sites  []any
}

func (f *Func) String() string {
	var s strings.Builder
	name := func(v Value) string {
		if int(v) < len(f.Consts) {
			return fmt.Sprintf("%#x", f.Consts[v])
		}
		return fmt.Sprintf("v%d", v)
	}
	for i, in := range f.Code {
		fmt.Fprintf(&s, "%4d  ", i)
		if in.Dst != 0 {
			fmt.Fprintf(&s, "%s = ", name(in.Dst))
		}
		switch a, b := name(in.A), name(in.B); {
		case in.Op == Jump || in.Op == Call:
			fmt.Fprintln(&s, in.Op, in.Imm)
		case in.Op == Branch:
			fmt.Fprintf(&s, "jump %d if %s is %t\n", in.Imm, a, in.Size == 1)
		case in.Op == Select:
			fmt.Fprintln(&s, in.Op, a, b, name(in.C))
		case in.Op == Store || in.Op == StoreBE:
			fmt.Fprintf(&s, "%v%d r%d[%s+%d] %s\n", in.Op, 8*in.Size, in.Region, a, in.Imm, b)
		case in.Size != 0:
			fmt.Fprintf(&s, "%v%d r%d[%s+%d]\n", in.Op, 8*in.Size, in.Region, a, in.Imm)
		case in.Op >= Move:
			fmt.Fprintln(&s, in.Op, a)
		default:
			fmt.Fprintln(&s, in.Op, a, b)
		}
	}
	return s.String()
}

// Ones returns a word whose n lowest bits are set.
func Ones(n int) uint64 {
	if n >= 64 {
		return ^uint64(0)
	}
	return 1<<max(n, 0) - 1
}

// apply defines the operations of two operands.
func apply(op Op, a, b uint64) uint64 {
	var holds bool
	switch op {
	case Add:
		return a + b
	case Sub:
		return a - b
	case Mul:
		return a * b
	case MulHi:
		hi, _ := bits.Mul64(a, b)
		return hi
	case Div:
		return a / b
	case Mod:
		return a % b
	case And:
		return a & b
	case Or:
		return a | b
	case Xor:
		return a ^ b
	case Shl:
		return a << (b & 63)
	case Shr:
		return a >> (b & 63)
	case Sar:
		return uint64(int64(a) >> (b & 63))
	case Eq:
		holds = a == b
	case Ne:
		holds = a != b
	case Lt:
		holds = a < b
	case Le:
		holds = a <= b
	}
	if holds {
		return 1
	}
	return 0
}
