package v1model_test

import (
	"encoding/json"
	"fmt"
	"math/big"
	"math/rand/v2"
	"testing"

	"github.com/weft-lab/weft/frame"
	"github.com/weft-lab/weft/v1model"
)

type object = map[string]any

// The fields of the header that expressions work on. A negative width is a signed field.
var operandWidths = []int{1, 7, 13, -11, 32, -32, 48, 63, 64, -64, 65, -100, 128, 4}

func ones(n int) *big.Int { return new(big.Int).Not(new(big.Int).Lsh(big.NewInt(-1), uint(n))) }

func wrap(n *big.Int, width int) *big.Int {
	n = new(big.Int).And(n, ones(max(width, -width)))
	if width < 0 && n.Bit(-width-1) == 1 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(-width)))
	}
	return n
}

func edgy(r *rand.Rand) *big.Int {
	n := new(big.Int)
	for range 3 {
		word := []uint64{0, 1, 1<<64 - 1, 1 << 63, r.Uint64(), r.Uint64() >> r.IntN(64)}[r.IntN(6)]
		n.Lsh(n, 64).Or(n, new(big.Int).SetUint64(word))
	}
	return n
}

// An expression is JSON, and what BMv2's unbounded integers make of it.
type expression struct {
	json  any
	value func(fields []*big.Int) *big.Int
}

func constant(n *big.Int) expression {
	return expression{object{"type": "hexstr", "value": fmt.Sprintf("%#x", n)}, func([]*big.Int) *big.Int { return n }}
}

func field(i int) expression {
	return expression{object{"type": "field", "value": []any{"h", fmt.Sprint("f", i)}}, func(f []*big.Int) *big.Int { return f[i] }}
}

func operation(op string, a, b expression, meaning func(z, x, y *big.Int) *big.Int) expression {
	return expression{
		object{"type": "expression", "value": object{"op": op, "left": a.json, "right": b.json}},
		func(f []*big.Int) *big.Int { return meaning(new(big.Int), a.value(f), b.value(f)) },
	}
}

func randomExpression(r *rand.Rand, depth int) expression {
	if depth == 0 && r.IntN(4) == 0 {
		return constant(wrap(edgy(r), operandWidths[r.IntN(len(operandWidths))]))
	} else if depth == 0 {
		return field(r.IntN(len(operandWidths)))
	}
	a, b, width := randomExpression(r, r.IntN(depth)), randomExpression(r, r.IntN(depth)), 2+r.IntN(130)
	amount := []expression{field(1), field(13), constant(big.NewInt(int64(width)))}[r.IntN(3)]
	low := func(e expression, n int) expression { return operation("&", e, constant(ones(n)), (*big.Int).And) }
	clamp := func(op string, lo, hi *big.Int) expression {
		return operation(op, a, constant(big.NewInt(int64(width))), func(_, x, _ *big.Int) *big.Int {
			return map[bool]*big.Int{true: x, false: map[bool]*big.Int{true: lo, false: hi}[x.Sign() < 0]}[x.Cmp(lo) >= 0 && x.Cmp(hi) <= 0]
		})
	}
	switch kind := r.IntN(17); kind {
	case 0, 1, 2, 3, 4, 5:
		meanings := []func(z, x, y *big.Int) *big.Int{(*big.Int).Add, (*big.Int).Sub, (*big.Int).Mul, (*big.Int).And, (*big.Int).Or, (*big.Int).Xor}
		return operation("+-*&|^"[kind:kind+1], a, b, meanings[kind])
	case 6:
		return operation("~", expression{value: a.value}, a, func(z, _, y *big.Int) *big.Int { return z.Not(y) })
	case 7:
		return operation("<<", a, amount, func(z, x, y *big.Int) *big.Int { return z.Lsh(x, uint(y.Uint64())) })
	case 8:
		return operation(">>", a, amount, func(z, x, y *big.Int) *big.Int { return z.Rsh(x, uint(y.Uint64())) })
	case 9:
		return operation("two_comp_mod", a, constant(big.NewInt(int64(width))), func(_, x, _ *big.Int) *big.Int { return wrap(x, -width) })
	case 10:
		return clamp("usat_cast", new(big.Int), ones(width))
	case 11:
		return clamp("sat_cast", new(big.Int).Not(ones(width-1)), ones(width-1))
	case 12:
		return low(a, width)
	case 13:
		divisor := operation("|", low(b, width/3), constant(big.NewInt(2)), (*big.Int).Or)
		if width%2 == 0 {
			return operation("/", low(a, 64), divisor, (*big.Int).Div)
		}
		return operation("%", low(a, 64), divisor, (*big.Int).Mod)
	}
	i := r.IntN(6)
	return operation([]string{"<", "==", "<=", ">", "!=", ">="}[i], a, b, func(z, x, y *big.Int) *big.Int {
		return z.SetInt64(int64(i+1) >> (x.Cmp(y) + 1) & 1)
	})
}

// assignment returns a program that assigns an expression to the field after the operands.
func assignment(e expression, width int) ([]byte, error) {
	var fields []any
	for i, w := range operandWidths {
		fields = append(fields, []any{fmt.Sprint("f", i), max(w, -w), w < 0})
	}
	fields = append(fields, []any{"pad", 192 - width}, []any{"out", width})
	assign := object{"op": "assign", "parameters": []any{object{"type": "field", "value": []any{"h", "out"}}, e.json}}
	extract := object{"op": "extract", "parameters": []any{object{"type": "regular", "value": "h"}}}
	return json.Marshal(object{
		"header_types": []any{object{"name": "t", "fields": fields}, object{"name": "s", "fields": []any{[]any{"egress_spec", 9}}}},
		"headers": []any{
			object{"name": "h", "id": 0, "header_type": "t"},
			object{"name": "standard_metadata", "id": 1, "header_type": "s", "metadata": true},
		},
		"parsers":   []any{object{"name": "parser", "init_state": "s", "parse_states": []any{object{"name": "s", "parser_ops": []any{extract, assign}}}}},
		"pipelines": []any{object{"name": "ingress"}, object{"name": "egress"}},
		"deparsers": []any{object{"name": "deparser", "order": []any{"h"}}},
	})
}

func TestArithmeticIsThatOfUnboundedIntegers(t *testing.T) {
	for seed := range uint64(1000) {
		r := rand.New(rand.NewPCG(seed, 2))
		e, width := randomExpression(r, 1+r.IntN(4)), []int{1, 8, 32, 48, 64, 65, 128, 190}[r.IntN(8)]
		text, err := assignment(e, width)
		must(t, err)
		p, err := v1model.Load(text)
		must(t, err)
		s, err := v1model.New(p, v1model.Config{Portable: seed%4 == 0})
		must(t, err)
		for range 12 {
			var fields []*big.Int
			header, bits := new(big.Int), 192
			for _, w := range operandWidths {
				fields, bits = append(fields, wrap(edgy(r), w)), bits+max(w, -w)
				header.Lsh(header, uint(max(w, -w))).Or(header, wrap(fields[len(fields)-1], max(w, -w)))
			}
			header.Lsh(header, 192)
			got := new(big.Int).SetBytes(forward(t, s, frame.New(header.FillBytes(make([]byte, bits/8))), 0))
			if want := wrap(e.value(fields), width); got.Xor(got, header).Cmp(want) != 0 {
				text, _ := json.Marshal(e.json)
				t.Fatalf("seed %d: got %#x, want %#x, in %d bits of %s\nwith %#x", seed, got, want, width, text, fields)
			}
		}
	}
}
