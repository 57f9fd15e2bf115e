package p4rt

import (
	"cmp"
	"fmt"
	"slices"

	p4v1 "github.com/p4lang/p4runtime/go/p4/v1"

	"github.com/weft-lab/weft/p4rt/internal/schema"
)

// decode names what a switch returned. Two messages that mean the same get the same String.
func (i *Info) decode(m *p4v1.Entity) (Entity, error) {
	pre := m.GetPacketReplicationEngineEntry()
	switch {
	case m.GetTableEntry() != nil:
		return i.decodeEntry(m.GetTableEntry())
	case pre.GetCloneSessionEntry() != nil:
		s := pre.GetCloneSessionEntry()
		ports, plain, copies := decodeReplicas(s.GetReplicas())
		if plain && len(ports) == 1 && s.GetClassOfService() == 0 && s.GetPacketLengthBytes() == 0 {
			return CloneSession{s.GetSessionId(), ports[0]}, nil
		}
		text := fmt.Sprintf("clone session %d -> (port, instance) %v, class %d, length %d",
			s.GetSessionId(), copies, s.GetClassOfService(), s.GetPacketLengthBytes())
		return foreign{text, m, sessionEntity(&p4v1.CloneSessionEntry{SessionId: s.GetSessionId()})}, nil
	case pre.GetMulticastGroupEntry() != nil:
		g := pre.GetMulticastGroupEntry()
		ports, plain, copies := decodeReplicas(g.GetReplicas())
		if plain {
			return MulticastGroup{g.GetMulticastGroupId(), ports}, nil
		}
		text := fmt.Sprintf("multicast group %d -> (port, instance) %v", g.GetMulticastGroupId(), copies)
		return foreign{text, m, groupEntity(&p4v1.MulticastGroupEntry{MulticastGroupId: g.GetMulticastGroupId()})}, nil
	}
	return nil, fmt.Errorf("the switch returned something that was not asked for: %v", m)
}

// decodeReplicas sorts the copies. They are plain if their instances are those that replicas would give.
func decodeReplicas(list []*p4v1.Replica) (ports []uint32, plain bool, copies [][2]uint32) {
	for _, r := range list {
		port := uint32(schema.Uint(r.GetPort()))
		if old, ok := r.GetPortKind().(*p4v1.Replica_EgressPort); ok {
			port = old.EgressPort //nolint:staticcheck // Stratum knows no other form.
		}
		copies = append(copies, [2]uint32{port, r.GetInstance()})
	}
	slices.SortFunc(copies, func(a, b [2]uint32) int { return cmp.Or(cmp.Compare(a[0], b[0]), cmp.Compare(a[1], b[1])) })
	plain, seen := true, map[uint32]uint32{}
	for _, c := range copies {
		ports, plain = append(ports, c[0]), plain && c[1] == seen[c[0]]
		seen[c[0]]++
	}
	return ports, plain, copies
}

func errOtherProgram(what string, id uint32) error {
	return fmt.Errorf("the switch returned %s %d, which the P4Info lacks: it runs another program", what, id)
}

func (i *Info) decodeEntry(m *p4v1.TableEntry) (Entity, error) {
	t := i.objects().Tables.ID(m.GetTableId())
	if t == nil {
		return nil, errOtherProgram("table", m.GetTableId())
	}
	e := Entry{Table: t.Name, Priority: m.GetPriority()}
	for _, f := range m.GetMatch() {
		k := t.Keys.Index(f.GetFieldId())
		if k < 0 {
			return nil, errOtherProgram(t.Name+"'s key", f.GetFieldId())
		}
		if e.Match == nil {
			e.Match = Match{}
		}
		e.Match[t.Keys[k].Name] = decodeField(f)
	}
	if call := m.GetAction().GetAction(); call != nil {
		if err := i.decodeCall(&e, call); err != nil {
			return nil, err
		}
	}
	var x Entity = e
	if m.GetIsDefaultAction() {
		x = Default{Table: e.Table, Action: e.Action, Args: e.Args, WideArgs: e.WideArgs}
	}
	var target string
	switch a := m.GetAction().GetType().(type) {
	case *p4v1.TableAction_ActionProfileMemberId:
		target = fmt.Sprintf(" -> member %d", a.ActionProfileMemberId)
	case *p4v1.TableAction_ActionProfileGroupId:
		target = fmt.Sprintf(" -> group %d", a.ActionProfileGroupId)
	case *p4v1.TableAction_ActionProfileActionSet:
		for _, choice := range a.ActionProfileActionSet.GetActionProfileActions() {
			var c Entry
			if err := i.decodeCall(&c, choice.GetAction()); err != nil {
				return nil, err
			}
			target += fmt.Sprintf("%s weight %d", callString(c.Action, c.Args, c.WideArgs), choice.GetWeight())
		}
	default:
		return x, nil
	}
	key := &p4v1.TableEntry{TableId: t.ID, Match: m.GetMatch(), Priority: m.GetPriority(), IsDefaultAction: m.GetIsDefaultAction()}
	return foreign{x.String() + target, tableEntity(m), tableEntity(key)}, nil
}

func decodeField(f *p4v1.FieldMatch) Field {
	switch {
	case f.GetExact() != nil:
		return ExactBytes(f.GetExact().GetValue())
	case f.GetLpm() != nil:
		return LPMBytes(f.GetLpm().GetValue(), int(f.GetLpm().GetPrefixLen()))
	case f.GetTernary() != nil:
		return TernaryBytes(f.GetTernary().GetValue(), f.GetTernary().GetMask())
	case f.GetRange() != nil:
		return RangeBytes(f.GetRange().GetLow(), f.GetRange().GetHigh())
	case f.GetOptional() != nil:
		return OptionalBytes(f.GetOptional().GetValue())
	}
	return Field{}
}

func (i *Info) decodeCall(e *Entry, call *p4v1.Action) error {
	a := i.objects().Actions.ID(call.GetActionId())
	if a == nil {
		return errOtherProgram("action", call.GetActionId())
	}
	e.Action = a.Name
	for _, p := range call.GetParams() {
		k := a.Params.Index(p.GetParamId())
		switch {
		case k < 0:
			return errOtherProgram(a.Name+"'s parameter", p.GetParamId())
		case schema.BitLen(p.GetValue()) > 64:
			if e.WideArgs == nil {
				e.WideArgs = map[string][]byte{}
			}
			e.WideArgs[a.Params[k].Name] = schema.Canonical(p.GetValue())
		default:
			if e.Args == nil {
				e.Args = Args{}
			}
			e.Args[a.Params[k].Name] = schema.Uint(p.GetValue())
		}
	}
	return nil
}
