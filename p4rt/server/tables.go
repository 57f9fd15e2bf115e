package server

import (
	"bytes"
	"errors"

	configv1 "github.com/p4lang/p4runtime/go/p4/config/v1"
	p4v1 "github.com/p4lang/p4runtime/go/p4/v1"

	"github.com/weft-lab/weft/p4rt/internal/schema"
	"github.com/weft-lab/weft/v1model"
)

// A note is the part of an entry that only the controller cares for. Most entries have none.
// A default entry has one if it was written.
type note struct {
	metadata    string
	cookie      uint64 // controller_metadata
	idleTimeout int64  // in ns
}

func noteOf(m *p4v1.TableEntry) note {
	return note{string(m.GetMetadata()), m.GetControllerMetadata(), m.GetIdleTimeoutNs()} //nolint:staticcheck // Clients still send it.
}

func (n note) addTo(m *p4v1.TableEntry) {
	if n.metadata != "" {
		m.Metadata = []byte(n.metadata)
	}
	m.ControllerMetadata, m.IdleTimeoutNs = n.cookie, n.idleTimeout //nolint:staticcheck // Clients still send it.
}

func ages(t *schema.Table) bool {
	return t.Proto.GetIdleTimeoutBehavior() == configv1.Table_NOTIFY_CONTROL
}

// checkExtras checks all of an entry but its key and action.
func (p *pipeline) checkExtras(t *schema.Table, m *p4v1.TableEntry) error {
	switch {
	case m.GetIsConst():
		return invalid("is_const cannot be written")
	case m.GetTimeSinceLastHit() != nil:
		return invalid("time_since_last_hit cannot be written")
	case m.GetIdleTimeoutNs() < 0, m.GetIdleTimeoutNs() > 0 && (!ages(t) || m.GetIsDefaultAction()):
		return invalid("this entry of %s cannot have an idle timeout of %d ns", t.Name, m.GetIdleTimeoutNs())
	case m.GetIdleTimeoutNs() > 0 && p.strict == Stratum:
		return p.strict.lacks("idle timeouts")
	case m.GetCounterData() != nil && t.Counter == nil:
		return invalid("table %s has no direct counter", t.Name)
	case m.GetMeterConfig() != nil && t.Meter == nil:
		return invalid("table %s has no direct meter", t.Name)
	case m.GetMeterConfig() != nil && p.strict == Stratum:
		return p.strict.lacks("direct meters")
	case m.GetMeterCounterData() != nil:
		return errMeterCounters
	case m.GetIsDefaultAction() && (m.GetCounterData() != nil || m.GetMeterConfig() != nil):
		return errDefaultResources
	}
	if err := checkCount(m.GetCounterData()); err != nil {
		return err
	}
	return checkMeter(m.GetMeterConfig())
}

func (p *pipeline) writeEntry(op p4v1.Update_Type, m *p4v1.TableEntry) error {
	t, err := one(p.Tables.ID, "table", m.GetTableId())
	if err != nil {
		return err
	}
	if op != remove {
		if err := p.checkExtras(t, m); err != nil {
			return err
		}
	}
	if m.GetIsDefaultAction() {
		return p.writeDefault(op, t, m)
	}
	e, err := p.parseKey(t, m)
	if err != nil {
		return err
	}
	keepsAction := op == modify && m.GetAction() == nil
	if t.Proto.GetIsConstTable() && !keepsAction {
		return denied("the entries of %s are constant", t.Name)
	}
	var old v1model.Entry
	if op != insert {
		if old, err = p.device.Find(t.Name, e); err != nil {
			return err
		}
	}
	e.IdleTimeout = p.ticks(m.GetIdleTimeoutNs())
	switch {
	case op == remove:
		if err = p.device.Delete(t.Name, e); err == nil {
			delete(p.notes, entryKey(t, e))
			err = p.release(t, old)
		}
		return err
	case keepsAction:
		if !old.Const {
			e.Call, e.Member, e.IsGroup = old.Call, old.Member, old.IsGroup
			err = p.device.Modify(t.Name, e)
		}
	default:
		err = p.store(op, t, e, old, m.GetAction())
	}
	if err != nil {
		return err
	}
	if n := noteOf(m); n != (note{}) {
		p.notes[entryKey(t, e)] = n
	} else if op == modify {
		delete(p.notes, entryKey(t, e))
	}
	if m.GetCounterData() != nil {
		err = p.device.SetDirectCounter(t.Name, e, parseCount(m.GetCounterData()))
	}
	if t.Meter != nil && err == nil { // A MODIFY without a config resets the meter, but leaves a counter alone.
		err = p.device.SetDirectMeter(t.Name, e, parseMeter(m.GetMeterConfig()))
	}
	return err
}

// store inserts e, or puts it in the place of old, with this action.
func (p *pipeline) store(op p4v1.Update_Type, t *schema.Table, e, old v1model.Entry, action *p4v1.TableAction) (err error) {
	switch {
	case action.GetType() == nil:
		err = invalid("an entry of %s needs an action", t.Name)
	case t.Profile != nil:
		e.Member, e.IsGroup, err = p.profiles[t.Profile.ID].acquire(t, action)
	case action.GetAction() == nil:
		err = invalid("table %s has no action profile", t.Name)
	default:
		e.Call, err = parseCall(t, action.GetAction(), false)
	}
	if err != nil {
		return err
	}
	if op == insert {
		err = p.device.Insert(t.Name, e)
	} else if err = p.device.Modify(t.Name, e); err == nil {
		return p.release(t, old)
	}
	if err != nil {
		return errors.Join(err, p.release(t, e))
	}
	return nil
}

// release gives up the member or group to which an entry pointed.
func (p *pipeline) release(t *schema.Table, e v1model.Entry) error {
	if t.Profile == nil {
		return nil
	}
	return p.profiles[t.Profile.ID].release(target{e.Member, e.IsGroup})
}

func (p *pipeline) writeDefault(op p4v1.Update_Type, t *schema.Table, m *p4v1.TableEntry) (err error) {
	switch {
	case op != modify:
		return invalid("a default entry can only be modified")
	case len(m.GetMatch()) > 0 || m.GetPriority() != 0:
		return errDefaultKey
	case t.Proto.GetConstDefaultActionId() != 0 || t.Profile != nil:
		return denied("the default action of %s is constant", t.Name)
	case m.GetAction() == nil:
		if err = p.device.ResetDefault(t.Name); err == nil {
			delete(p.notes, defaultKey(t))
		}
		return err
	}
	call, err := parseCall(t, m.GetAction().GetAction(), true)
	if err != nil {
		return err
	}
	if err = p.device.SetDefault(t.Name, v1model.Entry{Call: call}); err == nil {
		p.notes[defaultKey(t)] = noteOf(m)
	}
	return err
}

var errDefaultKey = invalid("a default entry has no match and no priority")

// visit calls f with the entries that the table id, match and priority of a filter select.
func (p *pipeline) visit(filter *p4v1.TableEntry, f func(*schema.Table, v1model.Entry)) error {
	tables, err := some(p.Tables.All, p.Tables.ID, "table", filter.GetTableId())
	if err != nil {
		return err
	}
	byMatch, priority := len(filter.GetMatch()) > 0, int(filter.GetPriority())
	if byMatch && filter.GetTableId() == 0 {
		return invalid("a match needs a table id")
	}
	if filter.GetIsDefaultAction() && (byMatch || priority != 0) {
		return errDefaultKey
	}
	for _, t := range tables {
		var list []v1model.Entry
		switch {
		case filter.GetIsDefaultAction():
			list = make([]v1model.Entry, 1)
			list[0], err = p.device.Default(t.Name)
			list[0].Const = t.Proto.GetConstDefaultActionId() != 0 || t.Profile != nil
		case byMatch:
			list, err = p.matching(t, filter)
		case len(t.Keys) > 0:
			list, err = p.device.Entries(t.Name)
		}
		if err != nil {
			return err
		}
		for _, e := range list {
			if priority == 0 || t.Ranked && invert(e.Priority) == priority {
				f(t, e)
			}
		}
	}
	return nil
}

// matching returns the entries with the filter's match. Without a priority there may be several.
func (p *pipeline) matching(t *schema.Table, filter *p4v1.TableEntry) (list []v1model.Entry, err error) {
	if !t.Ranked || filter.GetPriority() != 0 {
		e, err := p.parseKey(t, filter)
		if err == nil {
			e, err = p.device.Find(t.Name, e)
		}
		if errors.Is(err, v1model.ErrNotFound) {
			return nil, nil
		}
		return []v1model.Entry{e}, err
	}
	match, err := p.parseMatch(t.Keys, filter.GetMatch())
	if err != nil {
		return nil, err
	}
	all, err := p.device.Entries(t.Name)
	key := matchKey(t.Keys, match)
	for _, e := range all {
		if bytes.Equal(matchKey(t.Keys, e.Match), key) {
			list = append(list, e)
		}
	}
	return list, err
}

func formatKey(t *schema.Table, e v1model.Entry) *p4v1.TableEntry {
	m := &p4v1.TableEntry{TableId: t.ID, Match: formatMatch(t.Keys, e.Match)}
	if t.Ranked {
		m.Priority = int32(invert(e.Priority))
	}
	return m
}

func (p *pipeline) readEntries(filter *p4v1.TableEntry, out *results) error {
	want, action := noteOf(filter), filter.GetAction().GetAction().GetActionId()
	if p.strict == Stratum && (want != note{} || filter.GetAction() != nil || filter.GetPriority() != 0 && len(filter.GetMatch()) == 0) {
		return p.strict.lacks("read filters")
	}
	isDefault := filter.GetIsDefaultAction()
	return p.visit(filter, func(t *schema.Table, e v1model.Entry) {
		m := &p4v1.TableEntry{TableId: t.ID, IsDefaultAction: true}
		n := p.notes[defaultKey(t)]
		if !isDefault {
			m, n = formatKey(t, e), p.notes[entryKey(t, e)]
		}
		if t.Profile != nil && !isDefault {
			m.Action = p.profiles[t.Profile.ID].format(target{e.Member, e.IsGroup})
		} else if call := p.formatCall(e.Call); call != nil {
			m.Action = &p4v1.TableAction{Type: &p4v1.TableAction_Action{Action: call}}
		}
		if action != 0 && action != m.GetAction().GetAction().GetActionId() ||
			want.metadata != "" && want.metadata != n.metadata || want.cookie != 0 && want.cookie != n.cookie {
			return
		}
		n.addTo(m)
		m.IsConst = e.Const
		if !isDefault {
			if filter.GetCounterData() != nil && t.Counter != nil {
				m.CounterData = formatCount(t.Counter, e.Count)
			}
			if filter.GetMeterConfig() != nil {
				m.MeterConfig = formatMeter(e.Meter)
			}
			if filter.GetTimeSinceLastHit() != nil && ages(t) {
				m.TimeSinceLastHit = &p4v1.TableEntry_IdleTimeout{ElapsedNs: p.nanoseconds(p.now - min(p.now, e.LastHit))}
			}
		}
		out.add(m)
	})
}
