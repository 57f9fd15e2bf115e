package param

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/weft-lab/weft/units"
)

func readAll(v *Values) string {
	return fmt.Sprintf("%v %v %v %v %v %v %v %v",
		v.Time("gap", units.Microsecond, ""), v.Rate("rate", units.Gbps, "", AtLeast(1e6)), v.Size("mtu", 1024, "", Between(256, 9000)),
		v.Int("n", 3, ""), v.Float("load", 0.5, "", Between(0, 1)), v.Bool("pfc", true, ""), v.Text("file", "a", ""),
		v.Choice("algo", "ring", []string{"ring", "hd"}, ""))
}

func TestValues(t *testing.T) {
	const defaults = "1us 1Gbps 1KiB 3 0.5 true a ring"
	tests := []struct {
		given map[string]string
		want  string
	}{
		{nil, defaults},
		{map[string]string{"gap": "Auto", "n": " auto "}, defaults},
		{
			map[string]string{"gap": "2ms", "rate": "25g", "mtu": "4096", "n": "0x10", "load": "1/3", "pfc": "Off", "file": " B ", "algo": "HD"},
			"2ms 25Gbps 4KiB 16 0.3333333333333333 false B hd",
		},
		{map[string]string{"load": "25 %", "n": "010"}, "1us 1Gbps 1KiB 10 0.25 true a ring"},
	}
	for _, tt := range tests {
		resolved, err := Spec{"x", tt.given}.Read(func(v *Values) {
			if got := readAll(v); got != tt.want {
				t.Errorf("%v reads as %s, want %s", tt.given, got, tt.want)
			}
		})
		if err != nil {
			t.Fatal(err)
		}
		if got := readAll(New(resolved.Options)); got != tt.want || len(resolved.Options) != 8 {
			t.Errorf("%v reads as %s, want %s", resolved, got, tt.want)
		}
	}
}

func TestBadValues(t *testing.T) {
	for _, tt := range [][3]string{
		{"gap", "5", "not a time"}, {"rate", "1K", "below the minimum, 1Mbps"}, {"mtu", "1MB", "above the maximum, 9KB"},
		{"n", "-1", "below the minimum"}, {"n", "1.5", "not a whole number"}, {"n", "99999999999999999999", "too large"},
		{"load", "1/0", "not a number"}, {"load", "NaN", "not a number"}, {"load", "50", "above the maximum"},
		{"pfc", "maybe", "neither"}, {"algo", "tree", "not one of ring, hd"},
	} {
		v := New(map[string]string{tt[0]: tt[1]})
		got := readAll(v)
		var bad *Error
		if !errors.As(v.Err(), &bad) || bad.Key != tt[0] || !strings.Contains(bad.Error(), tt[2]) {
			t.Errorf("%s=%s: error %v, want %q", tt[0], tt[1], v.Err(), tt[2])
		}
		if got != readAll(New(nil)) {
			t.Errorf("%s=%s does not read as the default: %s", tt[0], tt[1], got)
		}
	}
}

func TestPresetAndRecord(t *testing.T) {
	v := New(map[string]string{"b": "7", "typo": "1"})
	v.Preset(map[string]string{"a": "5", "b": "6", "unused": "x"})
	v.Int("a", 1, "first", Derived("somehow"))
	v.Int("b", 2, "second")
	v.Int("b", 2, "again")
	v.Size("c", 0, "third", PerUse("by port"))
	want := []Setting{
		{Key: "a", Unit: "count", Default: "5", Doc: "first", Value: "5"},
		{Key: "b", Unit: "count", Default: "6", Doc: "second", Value: "7", Given: true},
		{Key: "c", Unit: "size", Default: Auto, Derived: "by port", Doc: "third", Value: Auto},
	}
	if diff := cmp.Diff(want, v.Settings()); diff != "" || v.Err() != nil {
		t.Error(diff, v.Err())
	}
	if got := v.Unread(); !slices.Equal(got, []string{"typo"}) {
		t.Errorf("unread: %v", got)
	}
}

func TestParseSpecs(t *testing.T) {
	for text, want := range map[string]string{
		"ecmp":                            "[ecmp]",
		"ecmp:, conga,":                   "[ecmp conga]",
		"a:y=2,X=1,b,z=3":                 "[a:x=1,y=2 b:z=3]",
		" a : k = v w ":                   "[a:k=v w]",
		`poisson:cdf=C:\x=1.txt`:          `[poisson:cdf=C:\x=1.txt]`,
		`"a,b/x.p4":k="1,2",ecmp`:         `["a,b/x.p4":k="1,2" ecmp]`,
		"":                                "names nothing",
		"k=v":                             "not of the form",
		"a:b":                             "not of the form",
		"a:=1":                            "not of the form",
		"a:k=1,K=2":                       "gives k twice",
		"down:link=a-b,at=1us,up:at=2us ": "[down:at=1us,link=a-b up:at=2us]",
	} {
		specs, err := ParseSpecs(text)
		if got := fmt.Sprint(specs); err == nil && got != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%q = %s, %v; want %s", text, got, err, want)
		}
	}
	if _, err := ParseSpec("fat-tree:k=4,8"); err == nil {
		t.Error("ParseSpec took two choices")
	}
}

func TestSpecHoldsAnyText(t *testing.T) {
	word := rapid.OneOf(rapid.String(), rapid.StringOf(rapid.RuneFrom([]rune(`a,:=" \`))))
	rapid.Check(t, func(t *rapid.T) {
		want := Spec{word.Draw(t, "name") + "x", rapid.MapOf(rapid.StringMatching(`[a-z.]+`), word).Draw(t, "options")}
		if got, err := ParseSpec(want.String()); err != nil || !cmp.Equal(got, want) {
			t.Fatalf("%s reads as %#v, %v", want, got, err)
		}
	})
}

func FuzzParseSpecs(f *testing.F) {
	f.Add(`a:b=1,c="2,3",d`)
	f.Fuzz(func(t *testing.T, text string) {
		specs, _ := ParseSpecs(text)
		for _, want := range specs {
			if got, err := ParseSpec(want.String()); err != nil || !cmp.Equal(got, want) {
				t.Fatalf("%#v reads back as %#v, %v", want, got, err)
			}
		}
	})
}

func TestUnknownOption(t *testing.T) {
	for key, want := range map[string]string{
		"laod":   `x: unknown option "laod" (known: load, size); did you mean load?`,
		"colour": `x: unknown option "colour" (known: load, size)`,
	} {
		_, err := Spec{"x", map[string]string{key: "1"}}.Read(func(v *Values) { v.Int("load", 0, ""); v.Int("size", 0, "") })
		if err == nil || err.Error() != want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
