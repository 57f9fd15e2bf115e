package param

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// A Spec is a choice with options, written name:key=value,key=value.
type Spec struct {
	Name    string
	Options map[string]string // keys are in lower case
}

// ParseSpec reads one choice.
func ParseSpec(text string) (Spec, error) {
	specs, err := ParseSpecs(text)
	if err != nil {
		return Spec{}, err
	}
	if len(specs) > 1 {
		return Spec{}, fmt.Errorf("%q: %q is not of the form key=value", text, specs[1].Name)
	}
	return specs[0], nil
}

// ParseSpecs reads a list of choices separated by commas. A bare key=value belongs to the name before it.
func ParseSpecs(text string) ([]Spec, error) {
	var specs []Spec
	for item := range strings.SplitSeq(text, ",") {
		option := strings.TrimSpace(item)
		if name, rest, _ := strings.Cut(option, ":"); !strings.Contains(name, "=") {
			if name = strings.TrimSpace(name); name != "" {
				specs = append(specs, Spec{Name: name, Options: map[string]string{}})
			}
			option = strings.TrimSpace(rest)
		}
		if option == "" {
			continue
		}
		key, value, ok := strings.Cut(option, "=")
		key = strings.ToLower(strings.TrimSpace(key))
		if !ok || key == "" || len(specs) == 0 {
			return nil, fmt.Errorf("%q is not of the form name:key=value,key=value", text)
		}
		options := specs[len(specs)-1].Options
		if _, twice := options[key]; twice {
			return nil, fmt.Errorf("%q gives %s twice", text, key)
		}
		options[key] = strings.TrimSpace(value)
	}
	if len(specs) == 0 {
		return nil, fmt.Errorf("%q names nothing", text)
	}
	return specs, nil
}

// String writes the choice with its options sorted by key.
func (s Spec) String() string {
	text, separator := s.Name, ":"
	for _, key := range slices.Sorted(maps.Keys(s.Options)) {
		text += separator + key + "=" + s.Options[key]
		separator = ","
	}
	return text
}

// Read calls read with the choice's options, and refuses a bad value or an option that read did not ask for.
// It returns the choice with every option spelt out.
func (s Spec) Read(read func(*Values)) (Spec, error) {
	v := New(s.Options)
	read(v)
	resolved := Spec{Name: s.Name, Options: map[string]string{}}
	var known []string
	for _, setting := range v.read {
		resolved.Options[setting.Key] = setting.Value
		known = append(known, setting.Key)
	}
	if unread := v.Unread(); len(unread) > 0 {
		return Spec{}, fmt.Errorf("%s: %w", s.Name, Unknown("option", unread[0], known))
	}
	if err := v.Err(); err != nil {
		return Spec{}, fmt.Errorf("%s: %w", s.Name, err)
	}
	return resolved, nil
}

// Unknown returns the error for a name that is not among known. It suggests a near miss, and lists the
// known names if they are few.
func Unknown(what, name string, known []string) error {
	message := fmt.Sprintf("unknown %s %q", what, name)
	best, bestDistance := "", min(3, len(name)/2+1)
	for _, k := range known {
		if d := distance(strings.ToLower(name), k); d < bestDistance {
			best, bestDistance = k, d
		}
	}
	if len(known) > 0 && len(known) <= 24 {
		message += " (known: " + strings.Join(known, ", ") + ")"
	}
	if best != "" {
		return fmt.Errorf("%s; did you mean %s?", message, best)
	}
	return fmt.Errorf("%s", message)
}

// distance is the number of single-byte edits that turn a into b.
func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
