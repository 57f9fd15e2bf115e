package lower

import (
	"math/big"

	"github.com/weft-lab/weft/v1model/internal/ir"
	"github.com/weft-lab/weft/v1model/internal/model"
)

// raw returns the bits of a field.
func (l *lowerer) raw(f *model.Field) number {
	return build(model.Limbs(f.Width), 0, func(i int) ir.Value { return l.vars[f.Var+i] })
}

func (l *lowerer) get(f *model.Field) number {
	if f.Signed && f.Width > 0 {
		return l.extend(l.raw(f), f.Width)
	}
	return l.raw(f)
}

func (l *lowerer) set(f *model.Field, n number) { copy(l.vars[f.Var:], l.truncate(n, f.Width).limbs) }

// A choice is what a reference means if cond holds. An index into a stack makes several, of which at most one holds.
type choice struct {
	cond    ir.Value
	headers []*model.Header // a header, or the members of a union
	field   *model.Field
}

func operand(e *model.Expr) *model.Expr {
	if e == nil {
		model.Refuse("an operand is missing")
	}
	return e
}

func isHeader(e *model.Expr) bool {
	return e != nil && (e.Op == "header" || e.Op == "dereference_stack" || e.Op == "access_union_header")
}

func stackOf(e *model.Expr) *model.Stack {
	if operand(e).Stack == nil {
		model.Refuse("%s stands where a stack should", e.Op)
	}
	return e.Stack
}

// headers resolves a reference to a header or a union.
func (l *lowerer) headers(e *model.Expr) (choices []choice) {
	switch operand(e).Op {
	case "header":
		choices = []choice{{cond: l.Const(1), headers: e.Headers}}
	case "dereference_stack":
		index := l.clamp(l.eval(e.Right, anyWidth))
		for i, element := range stackOf(e.Left).Elements {
			choices = append(choices, choice{cond: l.Imm(ir.Eq, index, uint64(i)), headers: element})
		}
	case "access_union_header":
		for _, c := range l.headers(e.Left) {
			if e.Index >= len(c.headers) {
				model.Refuse("a union has no member %d", e.Index)
			}
			choices = append(choices, choice{cond: c.cond, headers: c.headers[e.Index:][:1]})
		}
	default:
		model.Refuse("%s stands where a header should", e.Op)
	}
	if len(choices) > 0 && len(choices[0].headers) == 0 {
		model.Refuse("a union has no members")
	}
	return choices
}

// fields resolves a reference to a field.
func (l *lowerer) fields(e *model.Expr) []choice {
	if operand(e).Op == "field" {
		return []choice{{cond: l.Const(1), field: e.Field}}
	} else if e.Op != "access_field" {
		model.Refuse("%s stands where a field should", e.Op)
	}
	choices := l.headers(e.Left)
	for i, c := range choices {
		switch h := c.headers[0]; {
		case e.Index < len(h.Fields):
			choices[i].field = h.Fields[e.Index]
		case e.Index == len(h.Fields):
			choices[i].field = &model.Field{Header: h, Var: h.Valid, Width: 1}
		default:
			model.Refuse("%s has no field %d", h.Name, e.Index)
		}
	}
	return choices
}

// assign stores into the field that e refers to. It asks for the value once it knows how many bits it needs.
func (l *lowerer) assign(e *model.Expr, value func(width int) number) {
	if choices := l.fields(e); len(choices) > 0 {
		n := value(choices[0].field.Width)
		for _, c := range choices {
			l.set(c.field, l.choose(c.cond, n, l.raw(c.field)))
		}
	}
}

func (l *lowerer) assignWord(e *model.Expr, v ir.Value) {
	l.assign(e, func(int) number { return small(v) })
}

func (l *lowerer) test(e *model.Expr) ir.Value  { return l.nonzero(l.eval(e, anyWidth)) }
func (l *lowerer) index(e *model.Expr) ir.Value { return l.clamp(l.eval(e, anyWidth)) }

// fixed returns a small constant.
func (l *lowerer) fixed(e *model.Expr, limit int) int {
	c, ok := l.IsConst(l.index(e))
	if !ok || c > uint64(limit) {
		model.Refuse("an operand must be a constant of at most %d", limit)
	}
	return int(c)
}

var bitwiseOps = map[string]ir.Op{"|": ir.Or, "^": ir.Xor}

// eval computes an expression. Only the low want bits of the result need be right.
func (l *lowerer) eval(e *model.Expr, want int) number {
	switch operand(e).Op {
	case "hexstr":
		return l.constant(e.Number)
	case "field":
		return l.get(e.Field)
	case "access_field":
		n := small(0)
		for _, c := range l.fields(e) {
			n = l.choose(c.cond, l.get(c.field), n)
		}
		return n
	case "parameter":
		if e.Index >= len(l.params) {
			model.Refuse("there is no parameter %d", e.Index)
		}
		return l.params[e.Index]
	case "lookahead":
		if !l.inParse {
			model.Refuse("lookahead stands outside the parser")
		}
		return l.wire(8*l.parsed+e.Index, e.Width)
	case "+":
		return l.add(l.eval(e.Left, want), l.eval(e.Right, want))
	case "-":
		if e.Left == nil {
			return l.sub(small(0), l.eval(e.Right, want))
		}
		return l.sub(l.eval(e.Left, want), l.eval(e.Right, want))
	case "*":
		return l.mul(l.eval(e.Left, want), l.eval(e.Right, want), want)
	case "/", "%":
		a, b := l.eval(e.Left, anyWidth), l.eval(e.Right, anyWidth)
		if l.bitLen(a) > 64 || l.bitLen(b) > 64 {
			model.Refuse("%s of signed numbers or of more than 64 bits is not supported", e.Op)
		} else if e.Op == "/" {
			return small(l.Op(ir.Div, a.limbs[0], b.limbs[0]))
		}
		return small(l.Op(ir.Mod, a.limbs[0], b.limbs[0]))
	case "&":
		mask := l.eval(e.Right, want)
		return l.bitwise(ir.And, l.eval(e.Left, min(want, l.bitLen(mask))), mask)
	case "|", "^":
		return l.bitwise(bitwiseOps[e.Op], l.eval(e.Left, want), l.eval(e.Right, want))
	case "~":
		return l.bitwise(ir.Xor, l.eval(e.Right, want), l.constant(big.NewInt(-1)))
	case "<<":
		return l.shift(ir.Shl, l.eval(e.Left, want), l.eval(e.Right, anyWidth), want)
	case ">>":
		return l.shift(ir.Shr, l.eval(e.Left, anyWidth), l.eval(e.Right, anyWidth), want)
	case "?":
		return l.choose(l.test(e.Cond), l.eval(e.Left, want), l.eval(e.Right, want))
	case "two_comp_mod", "sat_cast", "usat_cast":
		return l.cast(e, max(1, l.fixed(e.Right, model.MaxWidth)))
	case "size_stack":
		return small(l.vars[stackOf(e.Right).Next])
	case "last_stack_index":
		return l.sub(small(l.vars[stackOf(e.Right).Next]), small(l.Const(1)))
	}
	return small(l.condition(e))
}

func (l *lowerer) cast(e *model.Expr, width int) number {
	switch e.Op {
	case "two_comp_mod":
		return l.extend(l.eval(e.Left, width), width)
	case "usat_cast":
		return l.truncate(l.saturate(l.eval(e.Left, anyWidth), new(big.Int), model.Ones(width)), width)
	}
	high := model.Ones(width - 1)
	return l.saturate(l.eval(e.Left, anyWidth), new(big.Int).Not(high), high)
}

func (l *lowerer) condition(e *model.Expr) ir.Value {
	switch e.Op {
	case "d2b", "b2d":
		return l.test(e.Right)
	case "not":
		return l.Not(l.test(e.Right))
	case "and":
		return l.Op(ir.And, l.test(e.Left), l.test(e.Right))
	case "or":
		return l.Op(ir.Or, l.test(e.Left), l.test(e.Right))
	case "==":
		return l.same(e.Left, e.Right)
	case "!=":
		return l.Not(l.same(e.Left, e.Right))
	case "<":
		return l.less(l.eval(e.Left, anyWidth), l.eval(e.Right, anyWidth))
	case ">":
		return l.less(l.eval(e.Right, anyWidth), l.eval(e.Left, anyWidth))
	case "<=":
		return l.Not(l.less(l.eval(e.Right, anyWidth), l.eval(e.Left, anyWidth)))
	case ">=":
		return l.Not(l.less(l.eval(e.Left, anyWidth), l.eval(e.Right, anyWidth)))
	case "valid", "valid_union":
		var valid ir.Value
		for _, c := range l.headers(e.Right) {
			for _, h := range c.headers {
				valid = l.Op(ir.Or, valid, l.Op(ir.And, c.cond, l.vars[h.Valid]))
			}
		}
		return valid
	}
	model.Refuse("%q is not supported in an expression", e.Op)
	return 0
}

// same compares numbers, or headers or unions, which BMv2 takes as equal only if they are valid.
func (l *lowerer) same(left, right *model.Expr) (same ir.Value) {
	if !isHeader(left) {
		return l.equal(l.eval(left, anyWidth), l.eval(right, anyWidth))
	}
	l.pairs(left, right, func(cond ir.Value, a, b []*model.Header) {
		for i, h := range a {
			all := l.Op(ir.And, cond, l.vars[h.Valid])
			for v := range h.End - h.Valid {
				all = l.Op(ir.And, all, l.Op(ir.Eq, l.vars[h.Valid+v], l.vars[b[i].Valid+v]))
			}
			same = l.Op(ir.Or, same, all)
		}
	})
	return same
}

// pairs visits what two references to headers or unions of one type can mean.
func (l *lowerer) pairs(left, right *model.Expr, visit func(cond ir.Value, a, b []*model.Header)) {
	lefts, rights := l.headers(left), l.headers(right)
	for _, a := range lefts {
		for _, b := range rights {
			if !model.SameTypes(a.headers, b.headers) {
				model.Refuse("%s and %s differ in type", a.headers[0].Name, b.headers[0].Name)
			}
			if cond := l.Op(ir.And, a.cond, b.cond); cond != 0 {
				visit(cond, a.headers, b.headers)
			}
		}
	}
}
