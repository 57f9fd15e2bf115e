package lb

import (
	"errors"
	"fmt"
	"maps"
	"math/big"
	"regexp"
	"slices"
	"strings"

	"github.com/weft-lab/weft/param"
	"github.com/weft-lab/weft/units"
)

// variables evaluates the expressions in annotations, such as "rtt + drain/2" or "64KB", exactly.
// Times are in picoseconds and sizes in bytes. The operators are + - * / and ^.
type variables map[string]*big.Rat

const maxExpression = 256 // bytes

func number[T ~int | ~int64](n T) *big.Rat { return big.NewRat(int64(n), 1) }

var token = regexp.MustCompile(`[\pL\pN_.]+|\S`)

// evaluate also reports whether the expression names a variable.
func (vars variables) evaluate(text string) (value *big.Rat, derived bool, err error) {
	if len(text) > maxExpression {
		return nil, false, fmt.Errorf("an expression has at most %d characters", maxExpression)
	}
	e := evaluation{vars: vars, tokens: token.FindAllString(text, -1)}
	value = e.sum()
	if len(e.tokens) > 0 {
		e.fail(fmt.Errorf("%q is out of place", e.tokens[0]))
	}
	if e.err != nil {
		return nil, false, fmt.Errorf("%q: %w", text, e.err)
	}
	return value, e.derived, nil
}

// whole evaluates text and rounds down.
func (vars variables) whole(text string) (uint64, error) {
	x, _, err := vars.evaluate(text)
	if err != nil {
		return 0, err
	}
	return wholePart(x)
}

// bound evaluates text, or returns otherwise if it is empty.
func (vars variables) bound(text string, otherwise float64) (float64, error) {
	if text == "" {
		return otherwise, nil
	}
	x, _, err := vars.evaluate(text)
	if err != nil {
		return 0, err
	}
	f, _ := x.Float64()
	return f, nil
}

func wholePart(x *big.Rat) (uint64, error) {
	n := new(big.Int).Quo(x.Num(), x.Denom())
	if x.Sign() < 0 || !n.IsInt64() {
		return 0, fmt.Errorf("%s is negative or too large", x.FloatString(0))
	}
	return n.Uint64(), nil
}

type evaluation struct {
	vars    variables
	tokens  []string
	derived bool
	err     error
}

// fail keeps the first error, and returns a value with which evaluation can run to its end.
func (e *evaluation) fail(err error) *big.Rat {
	if e.err == nil {
		e.err = err
	}
	e.tokens = nil
	return number(1)
}

func (e *evaluation) accept(token string) bool {
	if len(e.tokens) == 0 || e.tokens[0] != token {
		return false
	}
	e.tokens = e.tokens[1:]
	return true
}

func (e *evaluation) sum() *big.Rat {
	for x := e.product(); ; {
		switch {
		case e.accept("+"):
			x.Add(x, e.product())
		case e.accept("-"):
			x.Sub(x, e.product())
		default:
			return x
		}
	}
}

func (e *evaluation) product() *big.Rat {
	for x := e.power(); ; {
		switch {
		case e.accept("*"):
			x.Mul(x, e.power())
		case e.accept("/"):
			y := e.power()
			if y.Sign() == 0 {
				return e.fail(errors.New("division by zero"))
			}
			x.Quo(x, y)
		default:
			return x
		}
	}
}

func (e *evaluation) power() *big.Rat {
	x := e.operand()
	if !e.accept("^") {
		return x
	}
	n := e.operand()
	if !n.IsInt() || n.Sign() < 0 || n.Cmp(number(64)) > 0 || x.Num().BitLen()+x.Denom().BitLen() > 256 {
		return e.fail(errors.New("a power is too large, or its exponent is not a whole number from 0 to 64"))
	}
	return x.SetFrac(new(big.Int).Exp(x.Num(), n.Num(), nil), new(big.Int).Exp(x.Denom(), n.Num(), nil))
}

func (e *evaluation) operand() *big.Rat {
	if e.accept("(") {
		x := e.sum()
		if !e.accept(")") {
			return e.fail(errors.New("a bracket is not closed"))
		}
		return x
	}
	if len(e.tokens) == 0 {
		return e.fail(errors.New("a number or a name is missing"))
	}
	word := e.tokens[0]
	e.tokens = e.tokens[1:]
	if x, ok := e.vars[word]; ok {
		e.derived = true
		return new(big.Rat).Set(x)
	}
	if word == "true" || word == "false" {
		return number(boolNumber(word == "true"))
	}
	if strings.Trim(word, "0123456789.") == "" {
		if x, ok := new(big.Rat).SetString(word); ok {
			return x
		}
	}
	if t, err := units.ParseTime(word); err == nil {
		return number(t)
	}
	if n, err := units.ParseSize(word); err == nil {
		return number(n)
	}
	return e.fail(param.Unknown("name", word, slices.Sorted(maps.Keys(e.vars))))
}
