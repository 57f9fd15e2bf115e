package lb

import (
	"fmt"
	"math/big"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func testVariables() variables { return variables{"rtt": number(4_000_000), "kmin": number(100_000)} }

func TestExpressions(t *testing.T) {
	tests := []struct {
		text, want string
		derived    bool
	}{
		{"1 + 2*3", "7", false},
		{"(1 + 2) * 3", "9", false},
		{"10 - 4 - 3", "3", false},
		{"12 / 2 / 3", "2", false},
		{"2 * 2^10", "2048", false},
		{"(2^64 - 1) / 3", "6148914691236517205", false},
		{"0.1 + 0.2", "3/10", false},
		{"1 - 2", "-1", false},
		{"010", "10", false},
		{"1.5us", "1500000", false},
		{"2µs", "2000000", false},
		{"64KB + 1KiB", "65024", false},
		{"true + false", "1", false},
		{"2.5*rtt + 1ns", "10001000", true},
		{"kmin/3", "100000/3", true},
	}
	for _, tt := range tests {
		got, derived, err := testVariables().evaluate(tt.text)
		if err != nil || got.RatString() != tt.want || derived != tt.derived {
			t.Errorf("%q = %v, %v, %v; want %s, %v", tt.text, got, derived, err, tt.want, tt.derived)
		}
	}
}

func TestBadExpressions(t *testing.T) {
	for text, want := range map[string]string{
		"":                       "missing",
		"1 +":                    "missing",
		"(1":                     "not closed",
		"1 2":                    `"2" is out of place`,
		"1/(rtt - rtt)":          "division by zero",
		"rt":                     "rtt",
		"1.2.3":                  "1.2.3",
		"2^65":                   "exponent",
		"2^0.5":                  "exponent",
		"((2^64)^64)^64":         "too large",
		strings.Repeat("(", 300): "at most 256",
	} {
		if _, _, err := testVariables().evaluate(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: error %v, want one with %q", text, err, want)
		}
	}
}

func TestExpressionsAreExact(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n := rapid.Int64Range(1, 1<<62)
		a, b, c := n.Draw(t, "a"), n.Draw(t, "b"), n.Draw(t, "c")
		text := fmt.Sprintf("(%d/%d + %d) * %[2]d - %[2]d*%[3]d", a, b, c)
		if got, err := testVariables().whole(text); err != nil || got != uint64(a) {
			t.Fatalf("%s = %d, %v", text, got, err)
		}
	})
}

func FuzzExpression(f *testing.F) {
	for _, text := range []string{"25*rtt", "(2^40 - 1) / kmin", "rtt + 64KB", "1e999999999", "0^0", "(0-1)^3", "rtt^2^2"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		vars := testVariables()
		x, _, err := vars.evaluate(text)
		for name, want := range testVariables() {
			if vars[name].Cmp(want) != 0 {
				t.Fatalf("%q changed %s", text, name)
			}
		}
		if doubled := "2*(" + text + ")"; err == nil && len(doubled) <= maxExpression {
			if y, _, err := vars.evaluate(doubled); err != nil || y.Cmp(new(big.Rat).Add(x, x)) != 0 {
				t.Fatalf("%q is %v, but %q is %v (%v)", text, x, doubled, y, err)
			}
		}
	})
}
