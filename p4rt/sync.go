package p4rt

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	p4v1 "github.com/p4lang/p4runtime/go/p4/v1"
)

// A Change is one step of a Plan. Deleting a Default restores the program's own.
type Change struct {
	Op     Op
	Entity Entity
}

func (c Change) String() string { return fmt.Sprintf("%v %v", c.Op, c.Entity) }

// A Plan is a list of changes, in the order in which to make them.
type Plan []Change

// String gives a line to each change.
func (p Plan) String() string {
	var s strings.Builder
	for _, c := range p {
		fmt.Fprintln(&s, c)
	}
	return s.String()
}

// Sync makes the switch hold want and nothing else: it is Diff, then Apply. It returns the plan,
// also if applying it fails. A Sync that was cut short is completed by the next.
func (c *Client) Sync(ctx context.Context, want []Entity) (Plan, error) {
	plan, err := c.Diff(ctx, want)
	if err != nil {
		return nil, err
	}
	return plan, c.Apply(ctx, plan)
}

// Apply makes a plan's changes. A server may reorder a batch, so each holds only one table's
// deletions, or only its other changes.
func (c *Client) Apply(ctx context.Context, plan Plan) error {
	updates, err := c.info.updates(plan)
	if err != nil {
		return err
	}
	table := func(i int) uint32 { return updates[i].GetEntity().GetTableEntry().GetTableId() }
	for start, end := 0, 1; start < len(plan); end++ {
		if end < len(plan) && table(end) == table(start) && (plan[end].Op == Delete) == (plan[start].Op == Delete) {
			continue
		}
		if err := c.write(ctx, plan[start:end], updates[start:end]); err != nil {
			return err
		}
		start = end
	}
	return nil
}

// Diff reads the switch, and returns the changes after which it would hold want and nothing else.
// Defaults that want leaves out go back to the program's own, where the P4Info says what those are.
//
// The plan makes before it breaks. Clone sessions and multicast groups come first; then tables, in the
// order in which want first names them, so name a table before those that lead to it; then deletions,
// in the opposite order. Only a table that would overflow has its deletions first.
func (c *Client) Diff(ctx context.Context, want []Entity) (Plan, error) {
	d := differ{info: c.info, wanted: map[string]bool{}, rank: map[uint32]int{0: 0}, peak: map[uint32]int64{}}
	goals, err := d.goals(want)
	if err != nil {
		return nil, err
	}
	state, err := c.state(ctx, false)
	if err != nil {
		return nil, err
	}
	held, present := make([]item, len(state)), make(map[string]string, len(state))
	for i, m := range state {
		if held[i], err = d.item(m); err != nil {
			return nil, err
		}
		present[held[i].key] = held[i].text
	}

	var steps []item
	for _, g := range goals {
		switch text, ok := present[g.key]; {
		case text == g.text:
			continue
		case ok || g.isDefault:
			g.Op = Modify
		default:
			g.Op = Insert
		}
		steps = append(steps, g)
	}
	for _, h := range held {
		if d.wanted[h.key] || h.isConst || h.isDefault && d.isInitial(h) {
			continue
		}
		h.Op = Delete
		steps = append(steps, h)
		d.note(h)
	}
	slices.SortStableFunc(steps, func(a, b item) int { return cmp.Compare(d.order(a), d.order(b)) })
	plan := make(Plan, len(steps))
	for i, s := range steps {
		plan[i] = s.Change
	}
	return plan, nil
}

// An item is an entity in a form that can be compared.
type item struct {
	Change
	key, text          string // what identifies it, and all that it says
	table              uint32 // 0 for the replication engine
	isDefault, isConst bool
}

type differ struct {
	info   *Info
	wanted map[string]bool
	rank   map[uint32]int   // of tables, by first mention
	peak   map[uint32]int64 // the entries of a table, if all insertions came first
}

func (d *differ) item(m *p4v1.Entity) (item, error) {
	x, err := d.info.decode(m)
	if err != nil {
		return item{}, err
	}
	e, text := m.GetTableEntry(), x.String()
	key, _, _ := strings.Cut(text, " -> ")
	return item{Change{Entity: x}, key, text, e.GetTableId(), e.GetIsDefaultAction(), e.GetIsConst()}, nil
}

func (d *differ) note(it item) {
	if _, ok := d.rank[it.table]; !ok {
		d.rank[it.table] = len(d.rank)
	}
	if !it.isDefault {
		d.peak[it.table]++
	}
}

func (d *differ) goals(want []Entity) ([]item, error) {
	e := encoder{info: d.info}
	goals := make([]item, 0, len(want))
	for _, x := range want {
		m, err := e.entity(x, false)
		if err != nil {
			return nil, err
		}
		g, err := d.item(m)
		if err != nil {
			return nil, err
		}
		if d.wanted[g.key] {
			return nil, fmt.Errorf("%v: an earlier entity has the same key", x)
		}
		if t := d.info.objects().Tables.ID(g.table); t != nil {
			if g.isDefault && m.GetTableEntry().GetAction() == nil {
				continue // the same as leaving it out
			}
			if g.isDefault && t.Proto.GetConstDefaultActionId() != 0 || !g.isDefault && t.Proto.GetIsConstTable() {
				return nil, fmt.Errorf("%v: the program declares this constant", x)
			}
		}
		g.Entity, d.wanted[g.key] = x, true
		goals = append(goals, g)
		d.note(g)
	}
	return goals, nil
}

// isInitial reports whether a default is the program's own, or there is no telling.
func (d *differ) isInitial(held item) bool {
	initial := d.info.objects().Tables.ID(held.table).InitialDefault()
	if initial == nil || held.text == held.key {
		return true
	}
	action := &p4v1.TableAction{Type: &p4v1.TableAction_Action{Action: initial}}
	own, err := d.item(tableEntity(&p4v1.TableEntry{TableId: held.table, IsDefaultAction: true, Action: action}))
	return err != nil || own.text == held.text
}

func (d *differ) order(it item) int {
	rank := d.rank[it.table]
	if it.Op != Delete {
		return 2*rank + 1
	}
	if t := d.info.objects().Tables.ID(it.table); t != nil && d.peak[it.table] > t.Proto.GetSize() {
		return 2 * rank
	}
	return 4*len(d.rank) - rank
}
