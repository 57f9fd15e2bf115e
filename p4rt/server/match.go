package server

import (
	"bytes"
	"encoding/binary"
	"math"

	configv1 "github.com/p4lang/p4runtime/go/p4/config/v1"
	p4v1 "github.com/p4lang/p4runtime/go/p4/v1"

	"github.com/weft-lab/weft/p4rt/internal/schema"
	"github.com/weft-lab/weft/v1model"
)

// value checks a byte string against its field, and returns it at the field's full size.
func value(b []byte, f *schema.Field) ([]byte, error) {
	if len(b) == 0 {
		return nil, outOfRange("the value of %s is empty", f.Name)
	}
	if n := schema.BitLen(b); n > f.Width {
		return nil, outOfRange("a value of %d bits is too wide for %s, which has %d", n, f.Name, f.Width)
	}
	return schema.Pad(b, f.Width), nil
}

func canonical(b []byte) []byte { return bytes.Clone(schema.Canonical(b)) }

// invert converts a priority either way: the largest wins in P4Runtime, and the smallest in the engine.
func invert(priority int) int { return math.MaxInt32 - priority }

// parseKey returns an entry with the Match and Priority of m.
func (p *pipeline) parseKey(t *schema.Table, m *p4v1.TableEntry) (e v1model.Entry, err error) {
	switch priority := int(m.GetPriority()); {
	case len(t.Keys) == 0:
		return e, invalid("table %s has no key, so it has only a default entry", t.Name)
	case t.Ranked && priority <= 0:
		return e, invalid("an entry of %s needs a priority above 0", t.Name)
	case !t.Ranked && priority != 0:
		return e, invalid("an entry of %s takes no priority", t.Name)
	case p.strict == Stratum && priority >= 1<<24:
		return e, invalid("Stratum's priorities end at %d", 1<<24-1)
	case t.Ranked:
		e.Priority = invert(priority)
	}
	e.Match, err = p.parseMatch(t.Keys, m.GetMatch())
	return e, err
}

// parseMatch gives every part of every key its full size, so that equal matches have equal bytes.
func (p *pipeline) parseMatch(keys schema.Fields, fields []*p4v1.FieldMatch) ([]v1model.Match, error) {
	match := make([]v1model.Match, len(keys))
	for _, f := range fields {
		i := keys.Index(f.GetFieldId())
		if i < 0 {
			return nil, invalid("there is no key with id %d", f.GetFieldId())
		}
		if match[i].Value != nil {
			return nil, invalid("key %s is given twice", keys[i].Name)
		}
		if p.strict == Stratum && f.GetOptional() != nil {
			return nil, p.strict.lacks("optional matches")
		}
		var err error
		if match[i], err = parseField(&keys[i], f); err != nil {
			return nil, err
		}
	}
	for i := range keys {
		key, m := &keys[i], &match[i]
		if m.Value != nil {
			continue
		}
		m.Value = make([]byte, schema.Size(key.Width))
		switch key.Kind {
		case configv1.MatchField_EXACT:
			return nil, invalid("the exact key %s is missing", key.Name)
		case configv1.MatchField_TERNARY, configv1.MatchField_OPTIONAL:
			m.Mask = m.Value
		case configv1.MatchField_RANGE:
			m.High = schema.Prefix(key.Width, key.Width)
		}
	}
	return match, nil
}

func parseField(key *schema.Field, f *p4v1.FieldMatch) (m v1model.Match, err error) {
	pair := func(a, b []byte) (first, second []byte) {
		if first, err = value(a, key); err == nil {
			second, err = value(b, key)
		}
		return first, second
	}
	var mask func(i int) byte
	switch {
	case key.Kind == configv1.MatchField_EXACT && f.GetExact() != nil:
		m.Value, err = value(f.GetExact().GetValue(), key)
	case key.Kind == configv1.MatchField_OPTIONAL && f.GetOptional() != nil:
		m.Value, err = value(f.GetOptional().GetValue(), key)
		m.Mask = schema.Prefix(key.Width, key.Width)
	case key.Kind == configv1.MatchField_LPM && f.GetLpm() != nil:
		prefix := int(f.GetLpm().GetPrefixLen())
		if prefix < 0 || prefix > key.Width {
			return m, invalid("key %s has %d bits, so no prefix of %d", key.Name, key.Width, prefix)
		}
		m.Value, err = value(f.GetLpm().GetValue(), key)
		m.PrefixLen, mask = prefix, func(i int) byte { return schema.PrefixByte(prefix, key.Width, i) }
	case key.Kind == configv1.MatchField_TERNARY && f.GetTernary() != nil:
		m.Value, m.Mask = pair(f.GetTernary().GetValue(), f.GetTernary().GetMask())
		mask = func(i int) byte { return m.Mask[i] }
	case key.Kind == configv1.MatchField_RANGE && f.GetRange() != nil:
		m.Value, m.High = pair(f.GetRange().GetLow(), f.GetRange().GetHigh())
		if err == nil && bytes.Compare(m.Value, m.High) > 0 {
			err = invalid("the range of %s is empty", key.Name)
		}
	default:
		err = invalid("key %s needs a match of kind %v", key.Name, key.Kind)
	}
	if err != nil {
		return m, err
	}
	if matchesAll(key, m) {
		return m, invalid("key %s matches everything, so it must be left out", key.Name)
	}
	for i := 0; mask != nil && i < len(m.Value); i++ {
		if m.Value[i]&^mask(i) != 0 {
			return m, invalid("the value of %s has bits outside its prefix or mask", key.Name)
		}
	}
	return m, nil
}

func matchesAll(key *schema.Field, m v1model.Match) bool {
	switch key.Kind {
	case configv1.MatchField_LPM:
		return m.PrefixLen == 0
	case configv1.MatchField_TERNARY, configv1.MatchField_OPTIONAL:
		return schema.BitLen(m.Mask) == 0
	case configv1.MatchField_RANGE:
		return schema.BitLen(m.Value) == 0 && schema.AllOnes(m.High, key.Width)
	}
	return false
}

// formatMatch is the inverse of parseMatch.
func formatMatch(keys schema.Fields, match []v1model.Match) (fields []*p4v1.FieldMatch) {
	for i, m := range match {
		key := &keys[i]
		if matchesAll(key, m) {
			continue
		}
		f, v := &p4v1.FieldMatch{FieldId: key.ID}, canonical(m.Value)
		switch key.Kind {
		case configv1.MatchField_EXACT:
			f.FieldMatchType = &p4v1.FieldMatch_Exact_{Exact: &p4v1.FieldMatch_Exact{Value: v}}
		case configv1.MatchField_OPTIONAL:
			f.FieldMatchType = &p4v1.FieldMatch_Optional_{Optional: &p4v1.FieldMatch_Optional{Value: v}}
		case configv1.MatchField_LPM:
			f.FieldMatchType = &p4v1.FieldMatch_Lpm{Lpm: &p4v1.FieldMatch_LPM{Value: v, PrefixLen: int32(m.PrefixLen)}}
		case configv1.MatchField_TERNARY:
			f.FieldMatchType = &p4v1.FieldMatch_Ternary_{Ternary: &p4v1.FieldMatch_Ternary{Value: v, Mask: canonical(m.Mask)}}
		case configv1.MatchField_RANGE:
			f.FieldMatchType = &p4v1.FieldMatch_Range_{Range: &p4v1.FieldMatch_Range{Low: v, High: canonical(m.High)}}
		}
		fields = append(fields, f)
	}
	return fields
}

// matchKey is the same for two matches of a table exactly if they mean the same.
func matchKey(keys schema.Fields, match []v1model.Match) (key []byte) {
	add := func(b []byte) {
		b = schema.Canonical(b)
		key = append(binary.AppendUvarint(key, uint64(len(b))), b...)
	}
	for i, m := range match {
		add(m.Value)
		switch keys[i].Kind {
		case configv1.MatchField_LPM:
			key = binary.AppendUvarint(key, uint64(m.PrefixLen))
		case configv1.MatchField_TERNARY, configv1.MatchField_OPTIONAL:
			add(m.Mask)
		case configv1.MatchField_RANGE:
			add(m.High)
		}
	}
	return key
}

// entryKey identifies an entry among those of all tables.
func entryKey(t *schema.Table, e v1model.Entry) string {
	key := append([]byte(defaultKey(t)), matchKey(t.Keys, e.Match)...)
	if t.Ranked {
		key = binary.AppendVarint(key, int64(e.Priority))
	}
	return string(key)
}

func defaultKey(t *schema.Table) string { return string(binary.BigEndian.AppendUint32(nil, t.ID)) }

// parseCall checks an action of table t.
func parseCall(t *schema.Table, m *p4v1.Action, isDefault bool) (call v1model.Call, err error) {
	a := t.Actions.ID(m.GetActionId())
	if a == nil {
		return call, invalid("table %s has no action with id %d", t.Name, m.GetActionId())
	}
	switch scope := t.Scopes[a.ID]; {
	case scope == configv1.ActionRef_TABLE_ONLY && isDefault:
		return call, denied("%s cannot be the default action of %s", a.Name, t.Name)
	case scope == configv1.ActionRef_DEFAULT_ONLY && !isDefault:
		return call, denied("%s can only be the default action of %s", a.Name, t.Name)
	}
	if len(m.GetParams()) != len(a.Params) {
		return call, invalid("action %s takes %d arguments, not %d", a.Name, len(a.Params), len(m.GetParams()))
	}
	call = v1model.Call{Action: a.Name, Args: make([][]byte, len(a.Params))}
	for _, arg := range m.GetParams() {
		i := a.Params.Index(arg.GetParamId())
		if i < 0 || call.Args[i] != nil {
			return call, invalid("action %s: parameter id %d is unknown or repeated", a.Name, arg.GetParamId())
		}
		if call.Args[i], err = value(arg.GetValue(), &a.Params[i]); err != nil {
			return call, err
		}
	}
	return call, nil
}

// formatCall returns nil for an action that the P4Info does not show.
func (p *pipeline) formatCall(call v1model.Call) *p4v1.Action {
	a := p.Actions.Named(call.Action)
	if a == nil || len(a.Params) != len(call.Args) {
		return nil
	}
	m := &p4v1.Action{ActionId: a.ID}
	for i, arg := range call.Args {
		m.Params = append(m.Params, &p4v1.Action_Param{ParamId: a.Params[i].ID, Value: canonical(arg)})
	}
	return m
}
