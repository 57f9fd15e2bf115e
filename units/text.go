package units

import (
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"
)

// A unit is a suffix and the number of base units that it stands for.
type unit struct {
	name  string
	scale int64
}

// The units that String uses, largest first.
var (
	timeUnits = []unit{{"s", 1e12}, {"ms", 1e9}, {"us", 1e6}, {"ns", 1e3}, {"ps", 1}}
	rateUnits = []unit{{"Tbps", 1e12}, {"Gbps", 1e9}, {"Mbps", 1e6}, {"Kbps", 1e3}, {"bps", 1}}
	sizeUnits = []unit{{"TB", 1e12}, {"GB", 1e9}, {"MB", 1e6}, {"KB", 1e3}, {"B", 1}}
	binUnits  = []unit{{"TiB", 1 << 40}, {"GiB", 1 << 30}, {"MiB", 1 << 20}, {"KiB", 1 << 10}}
)

// The exponent has two digits at most, so that no input makes a huge number.
var quantity = regexp.MustCompile(`^\+?((?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d{1,2})?)[\s\p{Zs}]*(\D*)$`)

// ParseTime reads a time such as "1us" or "0.001ms", to the nearest picosecond. Only zero needs no unit.
func ParseTime(s string) (Time, error) {
	n, err := parse(s, "time", "1us, 0.5ms or 2s", func(number *big.Rat, suffix string) (int64, bool) {
		if suffix == "" {
			return 1, number.Sign() == 0
		}
		return lookup(strings.NewReplacer("µ", "u", "μ", "u").Replace(suffix), timeUnits)
	})
	return Time(n), err
}

// ParseRate reads a rate such as "100G", "100Gbps" or "50Mb/s". A bare number is bits per second.
// Letter case is free, except that "GB/s" and "GBps", which usually mean bytes, are refused.
func ParseRate(s string) (Rate, error) {
	n, err := parse(s, "rate in bits per second", "100G, 25Gbps or 50Mb/s", func(_ *big.Rat, suffix string) (int64, bool) {
		if strings.HasSuffix(suffix, "Bps") || strings.HasSuffix(suffix, "B/s") {
			return 0, false
		}
		suffix = strings.ToLower(suffix)
		for _, ending := range []string{"bps", "b/s", "bit/s", "bit"} {
			if prefix, ok := strings.CutSuffix(suffix, ending); ok {
				return lookup(prefix+"bps", rateUnits)
			}
		}
		return lookup(suffix+"bps", rateUnits)
	})
	return Rate(n), err
}

// ParseSize reads a size such as "1MB", "64KiB" or "4K", to the nearest byte. A bare number is bytes.
func ParseSize(s string) (Size, error) {
	n, err := parse(s, "size", "4096, 64KiB or 1MB", func(_ *big.Rat, suffix string) (int64, bool) {
		suffix = strings.TrimSuffix(strings.ToLower(suffix), "b") + "b"
		if scale, ok := lookup(suffix, binUnits); ok {
			return scale, true
		}
		return lookup(suffix, sizeUnits)
	})
	return Size(n), err
}

func lookup(suffix string, table []unit) (int64, bool) {
	for _, u := range table {
		if strings.EqualFold(suffix, u.name) {
			return u.scale, true
		}
	}
	return 0, false
}

func parse(s, what, examples string, scaleOf func(*big.Rat, string) (int64, bool)) (int64, error) {
	text := strings.TrimSpace(s)
	if strings.HasPrefix(text, "-") {
		return 0, fmt.Errorf("%q: a %s cannot be negative", s, what)
	}
	if m := quantity.FindStringSubmatch(text); m != nil && len(text) <= 64 {
		number, _ := new(big.Rat).SetString(m[1])
		if scale, ok := scaleOf(number, m[2]); ok {
			number.Mul(number, big.NewRat(scale, 1)).Add(number, big.NewRat(1, 2))
			n := new(big.Int).Quo(number.Num(), number.Denom())
			if !n.IsInt64() || n.Int64() >= int64(Never) {
				return 0, fmt.Errorf("%q is too large a %s", s, what)
			}
			return n.Int64(), nil
		}
	}
	return 0, fmt.Errorf("%q is not a %s: write it like %s", s, what, examples)
}

// format writes n exactly, in the largest unit that it fills.
func format(n int64, table []unit) string {
	if n < 0 {
		return "-" + format(max(-n, 0), table)
	}
	u := table[len(table)-1]
	for _, larger := range table {
		if n >= larger.scale {
			u = larger
			break
		}
	}
	text := strconv.FormatInt(n/u.scale, 10)
	if rest := n % u.scale; rest != 0 {
		text += "." + strings.TrimRight(strconv.FormatInt(u.scale+rest, 10)[1:], "0")
	}
	return text + u.name
}

func (t Time) String() string {
	if t == 0 {
		return "0s"
	}
	return format(int64(t), timeUnits)
}

func (r Rate) String() string { return format(int64(r), rateUnits) }

func (s Size) String() string {
	if s%KB != 0 {
		for _, u := range binUnits {
			if int64(s)%u.scale == 0 {
				return strconv.FormatInt(int64(s)/u.scale, 10) + u.name
			}
		}
	}
	return format(int64(s), sizeUnits)
}
