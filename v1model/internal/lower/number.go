package lower

import (
	"math/big"
	"math/bits"

	"github.com/weft-lab/weft/v1model/internal/ir"
	"github.com/weft-lab/weft/v1model/internal/model"
)

// A number is an integer of any size, as BMv2 computes with: two's complement words, lowest first, above which sign
// (all zeros or all ones) repeats for ever. p4c masks nearly every result, and the words that a mask discards are
// never computed, so that arithmetic on narrow fields ends as single instructions.
type number struct {
	limbs []ir.Value
	sign  ir.Value
}

// anyWidth asks for all the bits of a result.
const anyWidth = 1 << 30

func small(v ir.Value) number { return number{limbs: []ir.Value{v}} }

func (n number) limb(i int) ir.Value {
	switch {
	case i < 0:
		return 0
	case i < len(n.limbs):
		return n.limbs[i]
	}
	return n.sign
}

// Words returns the low width bits of c, lowest word first.
func Words(c *big.Int, width int) []uint64 {
	words := make([]uint64, model.Limbs(width))
	bytes := new(big.Int).And(c, model.Ones(width)).Bytes()
	for i := range bytes {
		words[i/8] |= uint64(bytes[len(bytes)-1-i]) << (i % 8 * 8)
	}
	return words
}

func (l *lowerer) constant(c *big.Int) number {
	words := Words(c, 64*model.Limbs(c.BitLen()))
	return build(len(words), l.Int(min(c.Sign(), 0)), func(i int) ir.Value { return l.Const(words[i]) })
}

func build(limbs int, sign ir.Value, limb func(i int) ir.Value) number {
	if limbs > 4*model.Limbs(model.MaxWidth) {
		model.Refuse("an intermediate result has more than %d bits", 4*model.MaxWidth)
	}
	n := number{make([]ir.Value, max(limbs, 1)), sign}
	for i := range n.limbs {
		n.limbs[i] = limb(i)
	}
	for len(n.limbs) > 1 && n.limbs[len(n.limbs)-1] == sign {
		n.limbs = n.limbs[:len(n.limbs)-1]
	}
	return n
}

// signed takes the top bit of n's word limbs-1 as its sign.
func (l *lowerer) signed(n number, limbs int) number {
	return build(limbs, l.Imm(ir.Sar, n.limb(limbs-1), 63), n.limb)
}

// truncate returns the low width bits of n, in exactly the words that they need.
func (l *lowerer) truncate(n number, width int) number {
	t := number{limbs: make([]ir.Value, model.Limbs(width))}
	for i := range t.limbs {
		t.limbs[i] = l.Low(n.limb(i), width-64*i)
	}
	return t
}

// extend reads the low width bits of n as a signed number.
func (l *lowerer) extend(n number, width int) number {
	t := l.truncate(n, width)
	top, spare := len(t.limbs)-1, uint64(64*len(t.limbs)-width)
	t.limbs[top] = l.Imm(ir.Sar, l.Imm(ir.Shl, t.limbs[top], spare), spare)
	return l.signed(t, len(t.limbs))
}

// bitLen returns how many bits of n can be set.
func (l *lowerer) bitLen(n number) int {
	if n.sign != 0 {
		return anyWidth
	}
	return 64*(len(n.limbs)-1) + bits.Len64(l.Mask(n.limbs[len(n.limbs)-1]))
}

func (l *lowerer) bitwise(op ir.Op, a, b number) number {
	return build(max(len(a.limbs), len(b.limbs)), l.Op(op, a.sign, b.sign), func(i int) ir.Value {
		return l.Op(op, a.limb(i), b.limb(i))
	})
}

func (l *lowerer) choose(cond ir.Value, a, b number) number {
	return build(max(len(a.limbs), len(b.limbs)), l.Select(cond, a.sign, b.sign), func(i int) ir.Value {
		return l.Select(cond, a.limb(i), b.limb(i))
	})
}

func (l *lowerer) add(a, b number) number {
	var carry ir.Value
	limbs := max(len(a.limbs), len(b.limbs)) + 1
	sum := number{limbs: make([]ir.Value, limbs)}
	for i := range limbs {
		partial := l.Op(ir.Add, a.limb(i), b.limb(i))
		sum.limbs[i] = l.Op(ir.Add, partial, carry)
		carry = l.Op(ir.Or, l.Carry(a.limb(i), b.limb(i)), l.Carry(partial, carry))
	}
	return l.signed(sum, limbs)
}

func (l *lowerer) sub(a, b number) number {
	var borrow ir.Value
	limbs := max(len(a.limbs), len(b.limbs)) + 1
	difference := number{limbs: make([]ir.Value, limbs)}
	for i := range limbs {
		partial := l.Op(ir.Sub, a.limb(i), b.limb(i))
		difference.limbs[i] = l.Op(ir.Sub, partial, borrow)
		borrow = l.Op(ir.Or, l.Op(ir.Lt, a.limb(i), b.limb(i)), l.Op(ir.Lt, partial, borrow))
	}
	return l.signed(difference, limbs)
}

// mul returns a product whose low want bits are right.
func (l *lowerer) mul(a, b number, want int) number {
	limbs := min(len(a.limbs)+len(b.limbs)+1, model.Limbs(want))
	if limbs > 33 {
		model.Refuse("a product of more than 2,048 bits is not supported")
	}
	product := small(0)
	for i := range limbs {
		for j := range limbs - i {
			part := number{limbs: make([]ir.Value, i+j+2)}
			part.limbs[i+j], part.limbs[i+j+1] = l.Op(ir.Mul, a.limb(i), b.limb(j)), l.Op(ir.MulHi, a.limb(i), b.limb(j))
			product = build(limbs, 0, l.add(product, part).limb)
		}
	}
	if a.sign == 0 && b.sign == 0 {
		return product
	}
	return l.signed(product, limbs)
}

// shiftBy moves n left by a constant, or right if that is negative.
func (l *lowerer) shiftBy(n number, by, want int) number {
	words, rest := by>>6, by&63
	limbs := min(len(n.limbs)+words+1, model.Limbs(want))
	return build(limbs, n.sign, func(i int) ir.Value {
		return l.Op(ir.Or, l.Shift(n.limb(i-words), rest), l.Shift(n.limb(i-words-1), rest-64))
	})
}

// shift returns n << amount or n >> amount, of which the low want bits are right.
func (l *lowerer) shift(op ir.Op, n, amount number, want int) number {
	by, direction := l.clamp(amount), 1
	limit := 64 * len(n.limbs) // from here on, all amounts give the same
	fill := number{[]ir.Value{n.sign}, n.sign}
	if op == ir.Shl {
		limit, fill = want, small(0)
	} else {
		direction, want = -1, anyWidth
	}
	if c, ok := l.IsConst(by); ok {
		return l.shiftBy(n, direction*int(min(c, uint64(limit))), want)
	}
	within := l.Imm(ir.Lt, by, uint64(limit))
	if len(n.limbs) == 1 && (op == ir.Shl && want <= 64 || op == ir.Shr && n.sign == 0) {
		return small(l.Select(within, l.Op(op, n.limbs[0], by), 0))
	}
	for bit := 0; 1<<bit < limit; bit++ {
		if set := l.Low(l.Shift(by, -bit), 1); set != 0 {
			n = l.choose(set, l.shiftBy(n, direction<<bit, want), n)
		}
	}
	return l.choose(within, n, fill)
}

// clamp returns n as one word, which is all ones if n does not fit.
func (l *lowerer) clamp(n number) ir.Value {
	over := n.sign
	for _, v := range n.limbs[1:] {
		over = l.Op(ir.Or, over, v)
	}
	return l.Select(l.Op(ir.Ne, over, 0), l.Int(-1), n.limbs[0])
}

func (l *lowerer) equal(a, b number) ir.Value {
	same := l.Op(ir.Eq, a.sign, b.sign)
	for i := range max(len(a.limbs), len(b.limbs)) {
		same = l.Op(ir.And, same, l.Op(ir.Eq, a.limb(i), b.limb(i)))
	}
	return same
}

func (l *lowerer) less(a, b number) ir.Value {
	var less ir.Value
	step := func(x, y ir.Value) {
		less = l.Op(ir.Or, l.Op(ir.Lt, x, y), l.Op(ir.And, l.Op(ir.Eq, x, y), less))
	}
	for i := range max(len(a.limbs), len(b.limbs)) {
		step(a.limb(i), b.limb(i))
	}
	step(b.sign, a.sign)
	return less
}

func (l *lowerer) nonzero(n number) ir.Value { return l.Not(l.equal(n, small(0))) }

// saturate returns the number from low to high that is nearest to n.
func (l *lowerer) saturate(n number, low, high *big.Int) number {
	lo, hi := l.constant(low), l.constant(high)
	return l.choose(l.less(n, lo), lo, l.choose(l.less(hi, n), hi, n))
}
