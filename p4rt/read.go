package p4rt

import (
	"context"
	"fmt"

	p4v1 "github.com/p4lang/p4runtime/go/p4/v1"

	"github.com/weft-lab/weft/p4rt/internal/schema"
)

func (c *Client) read(ctx context.Context, what string, filters ...*p4v1.Entity) ([]*p4v1.Entity, error) {
	list, err := c.conn.Read(ctx, &p4v1.ReadRequest{DeviceId: c.device, Entities: filters})
	if err != nil {
		return nil, failure("read "+what, err)
	}
	return list, nil
}

// A Count is a cell of a counter. One that counts only packets, or only bytes, leaves the other at 0.
type Count struct{ Packets, Bytes uint64 }

func count(d *p4v1.CounterData) Count {
	return Count{uint64(d.GetPacketCount()), uint64(d.GetByteCount())}
}

// Counter returns all cells of an indexed counter.
func (c *Client) Counter(ctx context.Context, name string) ([]Count, error) {
	counters := &c.info.objects().Counters
	a := counters.Named(name)
	if a == nil {
		return nil, fmt.Errorf("the P4Info has no indexed counter %q (it has %s)", name, counters.Names())
	}
	filter := &p4v1.Entity{Entity: &p4v1.Entity_CounterEntry{CounterEntry: &p4v1.CounterEntry{CounterId: a.ID}}}
	return cells(ctx, c, "counter", a, filter, func(m *p4v1.Entity) (*p4v1.Index, Count, bool) {
		e := m.GetCounterEntry()
		return e.GetIndex(), count(e.GetData()), e != nil
	})
}

// Register returns all cells of a register of up to 64 bits; those of an int<W> as their W bits.
// Where the server cannot read registers, the error is ErrUnsupported.
func (c *Client) Register(ctx context.Context, name string) ([]uint64, error) {
	registers := &c.info.objects().Registers
	a := registers.Named(name)
	if a == nil {
		return nil, fmt.Errorf("the P4Info has no register %q (it has %s)", name, registers.Names())
	}
	if a.Width == 0 || a.Width > 64 {
		return nil, fmt.Errorf("read register %s: its cells are not numbers of up to 64 bits", a.Name)
	}
	filter := &p4v1.Entity{Entity: &p4v1.Entity_RegisterEntry{RegisterEntry: &p4v1.RegisterEntry{RegisterId: a.ID}}}
	return cells(ctx, c, "register", a, filter, func(m *p4v1.Entity) (*p4v1.Index, uint64, bool) {
		e := m.GetRegisterEntry()
		b := e.GetData().GetBitstring()
		v := schema.Uint(b)
		if a.Signed && len(b) > 0 && b[0] >= 0x80 {
			v = (v | ^uint64(0)<<(8*len(b))) & (^uint64(0) >> (64 - a.Width))
		}
		return e.GetIndex(), v, len(b) > 0
	})
}

// cells reads a whole array. A cell that the server leaves out is an error, not a zero.
func cells[T any](ctx context.Context, c *Client, kind string, a *schema.Array, filter *p4v1.Entity,
	cell func(*p4v1.Entity) (*p4v1.Index, T, bool)) ([]T, error) {
	what := kind + " " + a.Name
	list, err := c.read(ctx, what, filter)
	if err != nil {
		return nil, err
	}
	if len(list) != a.Size {
		return nil, fmt.Errorf("read %s: the switch returned %d of its %d cells", what, len(list), a.Size)
	}
	values, seen := make([]T, a.Size), make([]bool, a.Size)
	for _, m := range list {
		index, v, ok := cell(m)
		i := index.GetIndex()
		if !ok || i < 0 || i >= int64(a.Size) || seen[i] {
			return nil, fmt.Errorf("read %s: the switch returned a cell that is malformed or repeated: %v", what, m)
		}
		values[i], seen[i] = v, true
	}
	return values, nil
}

// An EntryCount is the cell of a direct counter that belongs to an entry.
type EntryCount struct {
	Entry Entity // of which only the key counts
	Count
}

// DirectCounter returns a direct counter's cell for each entry of its table.
func (c *Client) DirectCounter(ctx context.Context, name string) ([]EntryCount, error) {
	counters := &c.info.objects().DirectCounters
	a := counters.Named(name)
	if a == nil {
		return nil, fmt.Errorf("the P4Info has no direct counter %q (it has %s)", name, counters.Names())
	}
	filter := &p4v1.DirectCounterEntry{TableEntry: &p4v1.TableEntry{TableId: a.Table.ID}}
	list, err := c.read(ctx, "counter "+a.Name, &p4v1.Entity{Entity: &p4v1.Entity_DirectCounterEntry{DirectCounterEntry: filter}})
	if err != nil {
		return nil, err
	}
	counts := make([]EntryCount, len(list))
	for i, m := range list {
		cell := m.GetDirectCounterEntry()
		if counts[i].Entry, err = c.info.decodeEntry(cell.GetTableEntry()); err != nil {
			return nil, err
		}
		counts[i].Count = count(cell.GetData())
	}
	return counts, nil
}

// Dump returns, by full P4 name, each table's entries and then its default; then clone sessions and multicast groups.
// What the exported types cannot say, such as an entry that points into an action profile, comes as
// an Entity of another type, which can still be printed, installed and deleted.
func (c *Client) Dump(ctx context.Context) ([]Entity, error) {
	list, err := c.state(ctx, true)
	if err != nil {
		return nil, err
	}
	entities := make([]Entity, len(list))
	for i, m := range list {
		if entities[i], err = c.info.decode(m); err != nil {
			return nil, err
		}
	}
	return entities, nil
}

// state reads all that a controller can change, and on request what the program has fixed.
// It asks for one table at a time, so that an error names the table.
func (c *Client) state(ctx context.Context, constants bool) (state []*p4v1.Entity, err error) {
	add := func(what string, filter *p4v1.Entity) {
		if err == nil {
			var list []*p4v1.Entity
			list, err = c.read(ctx, what, filter)
			state = append(state, list...)
		}
	}
	for _, t := range c.info.objects().Tables.All {
		if len(t.Keys) > 0 && (constants || !t.Proto.GetIsConstTable()) {
			add("table "+t.Name, tableEntity(&p4v1.TableEntry{TableId: t.ID}))
		}
		if t.Proto.GetImplementationId() == 0 && (constants || t.Proto.GetConstDefaultActionId() == 0) {
			add("the default action of "+t.Name, tableEntity(&p4v1.TableEntry{TableId: t.ID, IsDefaultAction: true}))
		}
	}
	add("clone sessions", sessionEntity(&p4v1.CloneSessionEntry{}))
	add("multicast groups", groupEntity(&p4v1.MulticastGroupEntry{}))
	return state, err
}
