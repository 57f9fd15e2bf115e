package p4rt

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/bits"
	"slices"
	"strings"

	configv1 "github.com/p4lang/p4runtime/go/p4/config/v1"
	p4v1 "github.com/p4lang/p4runtime/go/p4/v1"

	"github.com/weft-lab/weft/p4rt/internal/schema"
)

// An encoder turns entities into messages. It sends values at their field's full size,
// which every server must accept, and which some older ones demand.
type encoder struct {
	info  *Info
	spare []byte // values are cut from this
}

func (e *encoder) entity(x Entity, keyOnly bool) (*p4v1.Entity, error) {
	if x == nil {
		return nil, errors.New("an entity is nil")
	}
	m, err := x.encode(e, keyOnly)
	if err != nil {
		return nil, fmt.Errorf("%v: %w", x, err)
	}
	return m, nil
}

// value returns n in new memory, at the size of f.
func (e *encoder) value(n number, f *schema.Field) ([]byte, error) {
	need := max(bits.Len64(n.small), schema.BitLen([]byte(n.wide)))
	if need > f.Width {
		return nil, fmt.Errorf("%v is too wide for %s, which has %d bits", n, f.Name, f.Width)
	}
	size := schema.Size(f.Width)
	if len(e.spare) < size {
		e.spare = make([]byte, size+512)
	}
	b := e.spare[:size:size]
	e.spare = e.spare[size:]
	if n.wide != "" {
		copy(b, schema.Pad([]byte(n.wide), f.Width))
	}
	for i, v := size-1, n.small; v != 0; i, v = i-1, v>>8 {
		b[i] = byte(v)
	}
	return b, nil
}

// A row is all the messages of one table entry, so that they cost one allocation.
type row struct {
	entity      p4v1.Entity
	entityIs    p4v1.Entity_TableEntry
	entry       p4v1.TableEntry
	tableAction p4v1.TableAction
	actionIs    p4v1.TableAction_Action
	action      p4v1.Action
}

func newRow(t *schema.Table) *row {
	r := new(row)
	r.entity.Entity, r.entityIs.TableEntry, r.entry.TableId = &r.entityIs, &r.entry, t.ID
	return r
}

func (x Entry) encode(e *encoder, keyOnly bool) (*p4v1.Entity, error) {
	t, err := e.info.table(x.Table)
	switch {
	case err != nil:
		return nil, err
	case len(t.Keys) == 0:
		return nil, errors.New("the table has no key, so it takes only a default action")
	case t.Ranked && x.Priority <= 0:
		return nil, errors.New("the table has a ternary, range or optional key, so the priority must be above 0")
	case !t.Ranked && x.Priority != 0:
		return nil, errors.New("the table has no ternary, range or optional key, so it takes no priority")
	}
	r := newRow(t)
	r.entry.Priority = x.Priority
	if r.entry.Match, err = e.match(t, x.Match); err != nil {
		return nil, err
	}
	if !keyOnly {
		err = e.call(r, t, x.Action, x.Args, x.WideArgs)
	}
	return &r.entity, err
}

func (x Default) encode(e *encoder, keyOnly bool) (*p4v1.Entity, error) {
	t, err := e.info.table(x.Table)
	if err != nil {
		return nil, err
	}
	r := newRow(t)
	r.entry.IsDefaultAction = true
	if !keyOnly && (x.Action != "" || len(x.Args)+len(x.WideArgs) > 0) {
		err = e.call(r, t, x.Action, x.Args, x.WideArgs)
	}
	return &r.entity, err
}

func (e *encoder) match(t *schema.Table, m Match) ([]*p4v1.FieldMatch, error) {
	list, fields := make([]*p4v1.FieldMatch, 0, len(m)), make([]p4v1.FieldMatch, len(m))
	found, missing := 0, ""
	for i := range t.Keys {
		key := &t.Keys[i]
		f, ok := m[key.Name]
		if !ok {
			if key.Kind == configv1.MatchField_EXACT {
				missing = key.Name
			}
			continue
		}
		if found == len(m) {
			return nil, fmt.Errorf("the table has two keys named %s", key.Name)
		}
		out := &fields[found]
		found++
		if err := e.field(out, key, f); err != nil {
			return nil, err
		}
		if out.FieldMatchType != nil {
			list = append(list, out)
		}
	}
	if found < len(m) {
		return nil, fmt.Errorf("the table has no key %q (it has %v)", unknown(m, t.Keys), t.Keys)
	}
	if missing != "" {
		return nil, fmt.Errorf("the exact key %s is missing", missing)
	}
	return list, nil
}

// unknown returns the first name in m that is not one of fields.
func unknown[V any](m map[string]V, fields schema.Fields) string {
	for _, name := range slices.Sorted(maps.Keys(m)) {
		if !fields.Has(name) {
			return name
		}
	}
	return ""
}

// field leaves out without a type if f matches everything.
func (e *encoder) field(out *p4v1.FieldMatch, key *schema.Field, f Field) error {
	if f.kind != key.Kind || f.kind == configv1.MatchField_UNSPECIFIED {
		return fmt.Errorf("key %s is %s, not %s", key.Name, strings.ToLower(key.Kind.String()), strings.ToLower(f.kind.String()))
	}
	first, other := f.numbers()
	value, err := e.value(first, key)
	if err != nil {
		return err
	}
	var second []byte
	if f.kind == configv1.MatchField_TERNARY || f.kind == configv1.MatchField_RANGE {
		if second, err = e.value(other, key); err != nil {
			return err
		}
	}
	out.FieldId = key.ID
	switch f.kind {
	case configv1.MatchField_EXACT:
		out.FieldMatchType = &p4v1.FieldMatch_Exact_{Exact: &p4v1.FieldMatch_Exact{Value: value}}
	case configv1.MatchField_OPTIONAL:
		out.FieldMatchType = &p4v1.FieldMatch_Optional_{Optional: &p4v1.FieldMatch_Optional{Value: value}}
	case configv1.MatchField_LPM:
		if f.prefix < 0 || int(f.prefix) > key.Width {
			return fmt.Errorf("the prefix length of %s must be from 0 to its %d bits", key.Name, key.Width)
		}
		for i := range value {
			value[i] &= schema.PrefixByte(int(f.prefix), key.Width, i)
		}
		if f.prefix > 0 {
			out.FieldMatchType = &p4v1.FieldMatch_Lpm{Lpm: &p4v1.FieldMatch_LPM{Value: value, PrefixLen: f.prefix}}
		}
	case configv1.MatchField_TERNARY:
		for i := range value {
			value[i] &= second[i]
		}
		if schema.BitLen(second) > 0 {
			out.FieldMatchType = &p4v1.FieldMatch_Ternary_{Ternary: &p4v1.FieldMatch_Ternary{Value: value, Mask: second}}
		}
	case configv1.MatchField_RANGE:
		if bytes.Compare(value, second) > 0 {
			return fmt.Errorf("the range of %s is empty", key.Name)
		}
		if schema.BitLen(value) > 0 || !schema.AllOnes(second, key.Width) {
			out.FieldMatchType = &p4v1.FieldMatch_Range_{Range: &p4v1.FieldMatch_Range{Low: value, High: second}}
		}
	}
	return nil
}

func (e *encoder) call(r *row, t *schema.Table, name string, args Args, wide map[string][]byte) error {
	a := t.Actions.Named(name)
	if a == nil {
		return fmt.Errorf("the table has no action %q (it has %s)", name, t.Actions.Names())
	}
	r.entry.Action, r.tableAction.Type, r.actionIs.Action = &r.tableAction, &r.actionIs, &r.action
	r.action.ActionId, r.action.Params = a.ID, make([]*p4v1.Action_Param, len(a.Params))
	params := make([]p4v1.Action_Param, len(a.Params))
	missing := ""
	for i := range a.Params {
		p := &a.Params[i]
		small, isSmall := args[p.Name]
		big, isWide := wide[p.Name]
		if isSmall && isWide {
			return fmt.Errorf("argument %s is given twice", p.Name)
		}
		if !isSmall && !isWide {
			missing = p.Name
		}
		value, err := e.value(number{small, string(big)}, p)
		if err != nil {
			return err
		}
		params[i].ParamId, params[i].Value, r.action.Params[i] = p.ID, value, &params[i]
	}
	if missing == "" && len(args)+len(wide) == len(a.Params) {
		return nil
	}
	if extra := max(unknown(args, a.Params), unknown(wide, a.Params)); extra != "" || missing == "" {
		return fmt.Errorf("the action has no parameter %q (it has %v)", extra, a.Params)
	}
	return fmt.Errorf("argument %s is missing", missing)
}

var errWildcardID = errors.New("id 0 is reserved")

func (x CloneSession) encode(_ *encoder, keyOnly bool) (*p4v1.Entity, error) {
	if x.ID == 0 {
		return nil, errWildcardID
	}
	s := &p4v1.CloneSessionEntry{SessionId: x.ID}
	if !keyOnly {
		s.Replicas = replicas([]uint32{x.Port})
	}
	return sessionEntity(s), nil
}

func (x MulticastGroup) encode(_ *encoder, keyOnly bool) (*p4v1.Entity, error) {
	if x.ID == 0 {
		return nil, errWildcardID
	}
	g := &p4v1.MulticastGroupEntry{MulticastGroupId: x.ID}
	if !keyOnly {
		g.Replicas = replicas(x.Ports)
	}
	return groupEntity(g), nil
}

// replicas uses the deprecated egress_port, the only form that Stratum reads.
func replicas(ports []uint32) []*p4v1.Replica {
	list, seen := make([]*p4v1.Replica, len(ports)), map[uint32]uint32{}
	for i, port := range ports {
		list[i] = &p4v1.Replica{PortKind: &p4v1.Replica_EgressPort{EgressPort: port}, Instance: seen[port]}
		seen[port]++
	}
	return list
}

func tableEntity(e *p4v1.TableEntry) *p4v1.Entity {
	return &p4v1.Entity{Entity: &p4v1.Entity_TableEntry{TableEntry: e}}
}

func sessionEntity(s *p4v1.CloneSessionEntry) *p4v1.Entity {
	pre := &p4v1.PacketReplicationEngineEntry{Type: &p4v1.PacketReplicationEngineEntry_CloneSessionEntry{CloneSessionEntry: s}}
	return &p4v1.Entity{Entity: &p4v1.Entity_PacketReplicationEngineEntry{PacketReplicationEngineEntry: pre}}
}

func groupEntity(g *p4v1.MulticastGroupEntry) *p4v1.Entity {
	pre := &p4v1.PacketReplicationEngineEntry{Type: &p4v1.PacketReplicationEngineEntry_MulticastGroupEntry{MulticastGroupEntry: g}}
	return &p4v1.Entity{Entity: &p4v1.Entity_PacketReplicationEngineEntry{PacketReplicationEngineEntry: pre}}
}
