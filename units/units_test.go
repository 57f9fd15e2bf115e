package units

import (
	"math"
	"math/big"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

var parsers = map[string]func(string) (int64, error){
	"time": func(s string) (int64, error) { x, err := ParseTime(s); return int64(x), err },
	"rate": func(s string) (int64, error) { x, err := ParseRate(s); return int64(x), err },
	"size": func(s string) (int64, error) { x, err := ParseSize(s); return int64(x), err },
}

func TestParse(t *testing.T) {
	for kind, cases := range map[string]map[string]int64{
		"time": {
			"0": 0, "1us": 1e6, "1µs": 1e6, " 1 US ": 1e6, "0.000025ms": 25e3, "2.000000051s": 2_000_000_051_000,
			"1e-3s": 1e9, ".5ns": 500, "5.ns": 5000, "0.5ps": 1, "0.49ps": 0, "010ns": 10e3, "1\u00a0us": 1e6,
		},
		"rate": {"100G": 100e9, "100gbps": 100e9, "50Mb/s": 50e6, "2.5Gbit/s": 2.5e9, "25000000000.0": 25e9, "1.6T": 1.6e12},
		"size": {"4096": 4096, "64KiB": 65536, "1MB": 1e6, "4k": 4000, "1.5 mib": 3 << 19, "1e3B": 1000},
	} {
		for text, want := range cases {
			if got, err := parsers[kind](text); got != want || err != nil {
				t.Errorf("%s %q = %d, %v; want %d", kind, text, got, err, want)
			}
		}
	}
}

func TestParseRefuses(t *testing.T) {
	for kind, cases := range map[string]map[string]string{
		"time": {"5": "not a time", "": "not a time", "-1us": "negative", "1e99s": "too large", "1,5us": "not a time", "1min": "not a time"},
		"rate": {"100GB/s": "bits per second", "100GBps": "bits per second", "fast": "not a rate", "1e999": "not a rate"},
		"size": {"1XB": "not a size", "0x10": "not a size", "9999999TB": "too large"},
	} {
		for text, want := range cases {
			if got, err := parsers[kind](text); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%s %q = %d, %v; want an error with %q", kind, text, got, err, want)
			}
		}
	}
}

func TestString(t *testing.T) {
	for _, tt := range [][2]string{
		{Time(0).String(), "0s"}, {(1500 * Nanosecond).String(), "1.5us"}, {(-Microsecond).String(), "-1us"},
		{(100 * Gbps).String(), "100Gbps"}, {Size(0).String(), "0B"}, {(64 * KiB).String(), "64KiB"}, {Size(1001).String(), "1.001KB"},
	} {
		if tt[0] != tt[1] {
			t.Errorf("got %s, want %s", tt[0], tt[1])
		}
	}
}

func checkReadsBack(t interface{ Errorf(string, ...any) }, n int64) {
	for kind, text := range map[string]string{"time": Time(n).String(), "rate": Rate(n).String(), "size": Size(n).String()} {
		if got, err := parsers[kind](text); got != n || err != nil {
			t.Errorf("%s %d is written %q, which reads as %d, %v", kind, n, text, got, err)
		}
	}
}

func TestStringReadsBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		shift := rapid.IntRange(0, 45).Draw(t, "shift")
		checkReadsBack(t, rapid.Int64Range(0, int64(Never-1)>>shift).Draw(t, "n")<<shift)
	})
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"1us", "2.5e3Gbps", "64KiB"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, parse := range parsers {
			if n, err := parse(text); err == nil {
				checkReadsBack(t, n)
			}
		}
	})
}

func TestRateArithmetic(t *testing.T) {
	if got := (100 * Gbps).Time(1000); got != 80*Nanosecond {
		t.Errorf("1000 bytes at 100G take %v, want 80ns", got)
	}
	if got := (100 * Gbps).Bytes(Microsecond); got != 12500 {
		t.Errorf("100G carries %v in 1us, want 12.5KB", got)
	}
	if got := Kbps.Time(100 * TB); got != Never {
		t.Errorf("a time that does not fit is %v, want Never", got)
	}
}

func TestMulDivAgreesWithBigIntegers(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a, b, c := rapid.Int64Min(0).Draw(t, "a"), rapid.Int64Min(0).Draw(t, "b"), rapid.Int64Min(0).Draw(t, "c")
		want := int64(math.MaxInt64)
		if x := new(big.Int).Mul(big.NewInt(a), big.NewInt(b)); c > 0 && x.Quo(x, big.NewInt(c)).IsInt64() {
			want = x.Int64()
		}
		if got := MulDiv(a, b, c); got != want {
			t.Fatalf("got %d, want %d", got, want)
		}
	})
}
