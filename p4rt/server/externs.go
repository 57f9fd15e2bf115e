package server

import (
	"math/big"

	configv1 "github.com/p4lang/p4runtime/go/p4/config/v1"
	p4v1 "github.com/p4lang/p4runtime/go/p4/v1"

	"github.com/weft-lab/weft/p4rt/internal/schema"
	"github.com/weft-lab/weft/v1model"
)

var (
	errMeterCounters    = unimplemented("meters do not count by colour")
	errDefaultResources = unimplemented("a default entry has no direct counter or meter")
)

// eachCell calls f for the cell at index, or for all if there is no index; in all arrays if id is 0.
func eachCell(set *schema.Set[*schema.Array], kind string, id uint32, index *p4v1.Index, f func(*schema.Array, int) error) error {
	arrays, err := some(set.All, set.ID, kind, id)
	if err != nil {
		return err
	}
	if index != nil {
		switch i := index.GetIndex(); {
		case id == 0:
			return invalid("an index needs the id of a %s", kind)
		case i < 0:
			return invalid("index %d is negative", i)
		case i >= int64(arrays[0].Size):
			return outOfRange("%s has %d cells, so no index %d", arrays[0].Name, arrays[0].Size, i)
		}
		return f(arrays[0], int(index.GetIndex()))
	}
	for _, a := range arrays {
		for i := range a.Size {
			if err := f(a, i); err != nil {
				return err
			}
		}
	}
	return nil
}

// writeCells is eachCell without the wildcard id.
func (p *pipeline) writeCells(set *schema.Set[*schema.Array], kind string, id uint32, index *p4v1.Index, f func(*schema.Array, int) error) error {
	if id == 0 {
		return invalid("the %s's id is missing", kind)
	}
	if index == nil && p.strict == BFSwitchd {
		return p.strict.lacks("writes without an index")
	}
	return eachCell(set, kind, id, index, f)
}

func checkCount(d *p4v1.CounterData) error {
	if d.GetPacketCount() < 0 || d.GetByteCount() < 0 {
		return invalid("a count is negative")
	}
	return nil
}

func parseCount(d *p4v1.CounterData) v1model.Count {
	return v1model.Count{Packets: uint64(d.GetPacketCount()), Bytes: uint64(d.GetByteCount())}
}

func formatCount(a *schema.Array, c v1model.Count) *p4v1.CounterData {
	d := new(p4v1.CounterData)
	if a.Unit != configv1.CounterSpec_BYTES {
		d.PacketCount = int64(c.Packets)
	}
	if a.Unit != configv1.CounterSpec_PACKETS {
		d.ByteCount = int64(c.Bytes)
	}
	return d
}

func (p *pipeline) writeCounter(m *p4v1.CounterEntry) error {
	if err := checkCount(m.GetData()); err != nil {
		return err
	}
	return p.writeCells(&p.Counters, "counter", m.GetCounterId(), m.GetIndex(), func(a *schema.Array, i int) error {
		if m.GetData() == nil {
			return nil
		}
		return p.device.SetCounter(a.Name, i, parseCount(m.GetData()))
	})
}

func (p *pipeline) readCounters(m *p4v1.CounterEntry, out *results) error {
	return eachCell(&p.Counters, "counter", m.GetCounterId(), m.GetIndex(), func(a *schema.Array, i int) error {
		c, err := p.device.Counter(a.Name, i)
		if err == nil {
			out.add(&p4v1.CounterEntry{CounterId: a.ID, Index: &p4v1.Index{Index: int64(i)}, Data: formatCount(a, c)})
		}
		return err
	})
}

func checkMeter(c *p4v1.MeterConfig) error {
	switch {
	case min(c.GetCir(), c.GetCburst(), c.GetPir(), c.GetPburst()) < 0:
		return invalid("a meter's rate or burst is negative")
	case c.GetPir() < c.GetCir():
		return invalid("a meter's peak rate is below its committed rate")
	case c.GetEburst() != 0:
		return invalid("a two-rate meter has no excess burst")
	}
	return nil
}

func parseMeter(c *p4v1.MeterConfig) *v1model.MeterConfig {
	if c == nil {
		return nil
	}
	return &v1model.MeterConfig{
		CommittedRate: uint64(c.GetCir()), CommittedBurst: uint64(c.GetCburst()),
		PeakRate: uint64(c.GetPir()), PeakBurst: uint64(c.GetPburst()),
	}
}

func formatMeter(c *v1model.MeterConfig) *p4v1.MeterConfig {
	if c == nil {
		return nil
	}
	return &p4v1.MeterConfig{
		Cir: int64(c.CommittedRate), Cburst: int64(c.CommittedBurst),
		Pir: int64(c.PeakRate), Pburst: int64(c.PeakBurst),
	}
}

func (p *pipeline) writeMeter(m *p4v1.MeterEntry) error {
	if m.GetCounterData() != nil {
		return errMeterCounters
	}
	if err := checkMeter(m.GetConfig()); err != nil {
		return err
	}
	return p.writeCells(&p.Meters, "meter", m.GetMeterId(), m.GetIndex(), func(a *schema.Array, i int) error {
		return p.device.SetMeter(a.Name, i, parseMeter(m.GetConfig()))
	})
}

func (p *pipeline) readMeters(m *p4v1.MeterEntry, out *results) error {
	if p.strict == BFSwitchd {
		return p.strict.lacks("meter reads")
	}
	return eachCell(&p.Meters, "meter", m.GetMeterId(), m.GetIndex(), func(a *schema.Array, i int) error {
		c, err := p.device.Meter(a.Name, i)
		if err == nil {
			out.add(&p4v1.MeterEntry{MeterId: a.ID, Index: &p4v1.Index{Index: int64(i)}, Config: formatMeter(c)})
		}
		return err
	})
}

// A resource is one of the two kinds that a table can own.
type resource struct {
	kind string
	of   func(*schema.Table) *schema.Array
}

var (
	directCounter = resource{"direct counter", func(t *schema.Table) *schema.Array { return t.Counter }}
	directMeter   = resource{"direct meter", func(t *schema.Table) *schema.Array { return t.Meter }}
)

func (p *pipeline) checkOwner(r resource, m *p4v1.TableEntry) (*schema.Table, error) {
	t, err := one(p.Tables.ID, "table", m.GetTableId())
	switch {
	case err != nil:
		return nil, err
	case r.of(t) == nil:
		return nil, invalid("table %s has no %s", t.Name, r.kind)
	case m.GetIsDefaultAction():
		return nil, errDefaultResources
	}
	return t, nil
}

// owner returns the entry whose resource is to be written.
func (p *pipeline) owner(r resource, m *p4v1.TableEntry) (table string, e v1model.Entry, err error) {
	t, err := p.checkOwner(r, m)
	if err != nil {
		return "", e, err
	}
	if e, err = p.parseKey(t, m); err == nil {
		e, err = p.device.Find(t.Name, e)
	}
	return t.Name, e, err
}

// owners visits the entries whose resources are to be read.
func (p *pipeline) owners(r resource, filter *p4v1.TableEntry, f func(*schema.Table, v1model.Entry)) error {
	switch {
	case filter.GetTableId() != 0:
		if _, err := p.checkOwner(r, filter); err != nil {
			return err
		}
	case filter.GetIsDefaultAction():
		return errDefaultResources
	case p.strict == BFSwitchd:
		return p.strict.lacks("reads of direct resources across tables")
	}
	return p.visit(filter, func(t *schema.Table, e v1model.Entry) {
		if r.of(t) != nil {
			f(t, e)
		}
	})
}

func (p *pipeline) writeDirectCounter(m *p4v1.DirectCounterEntry) error {
	if err := checkCount(m.GetData()); err != nil {
		return err
	}
	table, e, err := p.owner(directCounter, m.GetTableEntry())
	if err != nil || m.GetData() == nil {
		return err
	}
	return p.device.SetDirectCounter(table, e, parseCount(m.GetData()))
}

func (p *pipeline) readDirectCounters(m *p4v1.DirectCounterEntry, out *results) error {
	return p.owners(directCounter, m.GetTableEntry(), func(t *schema.Table, e v1model.Entry) {
		out.add(&p4v1.DirectCounterEntry{TableEntry: formatKey(t, e), Data: formatCount(t.Counter, e.Count)})
	})
}

func (p *pipeline) writeDirectMeter(m *p4v1.DirectMeterEntry) error {
	if p.strict == Stratum {
		return p.strict.lacks("direct meters")
	}
	if m.GetCounterData() != nil {
		return errMeterCounters
	}
	if err := checkMeter(m.GetConfig()); err != nil {
		return err
	}
	table, e, err := p.owner(directMeter, m.GetTableEntry())
	if err != nil {
		return err
	}
	return p.device.SetDirectMeter(table, e, parseMeter(m.GetConfig()))
}

func (p *pipeline) readDirectMeters(m *p4v1.DirectMeterEntry, out *results) error {
	if p.strict != 0 {
		return p.strict.lacks("reads of direct meters")
	}
	return p.owners(directMeter, m.GetTableEntry(), func(t *schema.Table, e v1model.Entry) {
		out.add(&p4v1.DirectMeterEntry{TableEntry: formatKey(t, e), Config: formatMeter(e.Meter)})
	})
}

func (p *pipeline) writeRegister(m *p4v1.RegisterEntry) error {
	if p.strict == BFSwitchd {
		return p.strict.lacks("registers")
	}
	a, err := one(p.Registers.ID, "register", m.GetRegisterId())
	if err != nil {
		return err
	}
	cell, err := parseCell(a, m.GetData())
	if err != nil {
		return err
	}
	return eachCell(&p.Registers, "register", a.ID, m.GetIndex(), func(_ *schema.Array, i int) error {
		return p.device.SetRegister(a.Name, i, cell)
	})
}

func errCellType(a *schema.Array) error {
	return unimplemented("the cells of %s are not bit<W> or int<W>", a.Name)
}

func parseCell(a *schema.Array, d *p4v1.P4Data) ([]byte, error) {
	if a.Width == 0 {
		return nil, errCellType(a)
	}
	if _, ok := d.GetData().(*p4v1.P4Data_Bitstring); !ok {
		return nil, invalid("%s takes a bitstring", a.Name)
	}
	b := d.GetBitstring()
	if !a.Signed || len(b) == 0 {
		return value(b, &schema.Field{Name: a.Name, Width: a.Width})
	}
	n := signed(b, 8*len(b))
	if signedBits(n) > a.Width {
		return nil, outOfRange("%v does not fit the int<%d> of %s", n, a.Width, a.Name)
	}
	return twosComplement(n, a.Width), nil
}

// signed reads the low width bits of b as two's complement.
func signed(b []byte, width int) *big.Int {
	n := new(big.Int).SetBytes(b)
	if n.Bit(width-1) == 1 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(width)))
	}
	return n
}

// signedBits returns the least W for which n is an int<W>.
func signedBits(n *big.Int) int {
	if n.Sign() < 0 {
		n = new(big.Int).Not(n)
	}
	return n.BitLen() + 1
}

func twosComplement(n *big.Int, width int) []byte {
	modulus := new(big.Int).Lsh(big.NewInt(1), uint(width))
	return new(big.Int).Mod(n, modulus).FillBytes(make([]byte, schema.Size(width)))
}

// formatNumber gives the canonical form of a field, which for an int<W> keeps a sign bit.
func formatNumber(b []byte, width int, isSigned bool) *p4v1.P4Data {
	if isSigned {
		n := signed(b, width)
		b = twosComplement(n, 8*schema.Size(signedBits(n)))
	} else {
		b = canonical(b)
	}
	return &p4v1.P4Data{Data: &p4v1.P4Data_Bitstring{Bitstring: b}}
}

func (p *pipeline) readRegisters(m *p4v1.RegisterEntry, out *results) error {
	if p.strict == BFSwitchd {
		return p.strict.lacks("registers")
	}
	return eachCell(&p.Registers, "register", m.GetRegisterId(), m.GetIndex(), func(a *schema.Array, i int) error {
		if a.Width == 0 {
			return errCellType(a)
		}
		b, err := p.device.Register(a.Name, i)
		if err == nil {
			out.add(&p4v1.RegisterEntry{RegisterId: a.ID, Index: &p4v1.Index{Index: int64(i)}, Data: formatNumber(b, a.Width, a.Signed)})
		}
		return err
	})
}

// concatenate appends a field to the number n.
func concatenate(n *big.Int, b []byte, width int) {
	n.Lsh(n, uint(width)).Or(n, new(big.Int).SetBytes(b))
}

func (p *pipeline) writeValueSet(m *p4v1.ValueSetEntry) error {
	if p.strict != 0 {
		return p.strict.lacks("value sets")
	}
	set, err := one(p.ValueSets.ID, "value set", m.GetValueSetId())
	if err != nil {
		return err
	}
	if len(m.GetMembers()) > set.Size {
		return exhausted("value set %s holds %d members", set.Name, set.Size)
	}
	stored, seen := &p4v1.ValueSetEntry{ValueSetId: set.ID}, map[string]bool{}
	var values [][]byte
	for _, member := range m.GetMembers() {
		match, err := p.parseMatch(set.Keys, member.GetMatch())
		if err != nil {
			return err
		}
		n := new(big.Int)
		for i, key := range set.Keys {
			if key.Kind != configv1.MatchField_EXACT {
				return unimplemented("value set %s has a field that is not exact", set.Name)
			}
			concatenate(n, match[i].Value, key.Width)
		}
		v := schema.Canonical(n.Bytes())
		if seen[string(v)] {
			return invalid("a member of %s is repeated", set.Name)
		}
		values, seen[string(v)] = append(values, v), true
		stored.Members = append(stored.Members, &p4v1.ValueSetMember{Match: formatMatch(set.Keys, match)})
	}
	if err = p.sw.SetValueSet(set.Name, values); err == nil {
		p.valueSets[set.ID] = stored
	}
	return err
}

func (p *pipeline) readValueSets(m *p4v1.ValueSetEntry, out *results) error {
	if p.strict != 0 {
		return p.strict.lacks("value sets")
	}
	sets, err := some(p.ValueSets.All, p.ValueSets.ID, "value set", m.GetValueSetId())
	for _, set := range sets {
		if p.valueSets[set.ID] == nil {
			out.add(&p4v1.ValueSetEntry{ValueSetId: set.ID})
		}
		readStored(p.valueSets, set.ID, out)
	}
	return err
}
