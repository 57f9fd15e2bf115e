package v1model

import (
	"fmt"
	"math/big"
	"runtime"
	"slices"
	"unsafe"

	"github.com/weft-lab/weft/v1model/internal/ir"
	"github.com/weft-lab/weft/v1model/internal/lower"
	"github.com/weft-lab/weft/v1model/internal/model"
)

// allocateArrays gives registers and counters their memory. The large ones share a mapping, of which only the pages
// that the program touches take up room.
func (s *Switch) allocateArrays() {
	const large, page = 8 << 10, 4 << 10
	plan := s.program.plan
	each := func(visit func(region ir.Region, size int)) {
		for i, r := range plan.Registers {
			visit(plan.RegistersAt+ir.Region(i), r.Size*lower.CellBytes(r.Width))
		}
		for i, c := range plan.Counters {
			visit(plan.CountersAt+ir.Region(i), c.Size*16)
		}
	}
	var pooled, mapped int
	each(func(_ ir.Region, size int) {
		if size < large {
			pooled += (size + 7) &^ 7
		} else {
			mapped += (size + page - 1) &^ (page - 1)
		}
	})
	pool := ir.Bytes(make([]uint64, pooled/8))
	mapping, release := reserve(mapped)
	if release != nil {
		runtime.AddCleanup(s, release, mapping)
	}
	each(func(region ir.Region, size int) {
		if size < large {
			s.machine.SetRegion(region, pool[:size])
			pool = pool[(size+7)&^7:]
		} else {
			s.machine.SetRegion(region, mapping[:size])
			mapping = mapping[(size+page-1)&^(page-1):]
		}
	})
}

func element(arrays map[string]*model.Array, kind, name string, index int) (*model.Array, error) {
	a := arrays[name]
	if a == nil {
		return nil, fmt.Errorf("%s %s: %w", kind, name, ErrNotFound)
	}
	if index < 0 || index >= a.Size {
		return nil, fmt.Errorf("%w: %s %s has %d cells, and no cell %d", ErrRange, kind, name, a.Size, index)
	}
	return a, nil
}

func (s *Switch) registerCell(r *model.Array, index int) []byte {
	size := lower.CellBytes(r.Width)
	if s.bound[r.Index] {
		size = 8
	}
	return s.machine.Region(s.program.plan.RegistersAt + ir.Region(r.Index))[index*size:][:size]
}

// Register reads a cell of a register.
func (s *Switch) Register(name string, index int) ([]byte, error) {
	defer runtime.KeepAlive(s)
	r, err := element(s.program.registers, "register", name, index)
	if err != nil {
		return nil, err
	}
	cell := s.registerCell(r, index)
	return readCell(cell, len(cell), r.Width), nil
}

// SetRegister writes a cell of a register.
func (s *Switch) SetRegister(name string, index int, value []byte) error {
	defer runtime.KeepAlive(s)
	r, err := element(s.program.registers, "register", name, index)
	if err != nil {
		return err
	}
	if _, ok := fit(nil, value, r.Width); !ok {
		return fmt.Errorf("%w: register %s has %d bits, too few for %#x", ErrInvalid, name, r.Width, value)
	}
	cell := s.registerCell(r, index)
	writeCell(cell, len(cell), value)
	return nil
}

// Bind returns the cells of a register of at most 64 bits, which the caller may read and write between passes for as
// long as it likes. The program sees only as many bits of a cell as the register has.
func (s *Switch) Bind(register string) ([]uint64, bool) {
	r := s.program.registers[register]
	if r == nil || r.Width > 64 {
		return nil, false
	}
	region := s.program.plan.RegistersAt + ir.Region(r.Index)
	if !s.bound[r.Index] {
		cells, old, size := make([]uint64, r.Size), s.machine.Region(region), lower.CellBytes(r.Width)
		for i := range cells {
			if v := ir.Get(old[i*size:], size); v != 0 {
				cells[i] = v
			}
		}
		s.machine.SetRegion(region, ir.Bytes(cells))
		s.bound[r.Index] = true
		s.changed()
	}
	return unsafe.Slice((*uint64)(unsafe.Pointer(unsafe.SliceData(s.machine.Region(region)))), r.Size), true
}

func readCount(cell []byte) Count { return Count{ir.Get(cell, 8), ir.Get(cell[8:], 8)} }

func writeCount(cell []byte, c Count) {
	ir.Put(cell, 8, c.Packets)
	ir.Put(cell[8:], 8, c.Bytes)
}

func (s *Switch) counterCell(name string, index int) ([]byte, error) {
	c, err := element(s.program.counters, "counter", name, index)
	if err != nil {
		return nil, err
	}
	return s.machine.Region(s.program.plan.CountersAt + ir.Region(c.Index))[16*index:], nil
}

// Counter reads a cell of an indexed counter.
func (s *Switch) Counter(name string, index int) (Count, error) {
	defer runtime.KeepAlive(s)
	cell, err := s.counterCell(name, index)
	if err != nil {
		return Count{}, err
	}
	return readCount(cell), nil
}

// SetCounter writes a cell of an indexed counter.
func (s *Switch) SetCounter(name string, index int, c Count) error {
	defer runtime.KeepAlive(s)
	cell, err := s.counterCell(name, index)
	if err == nil {
		writeCount(cell, c)
	}
	return err
}

// SetDirectCounter writes the counter of the entry with e's Match and Priority. Entry.Count reads it.
func (s *Switch) SetDirectCounter(table string, e Entry, c Count) error {
	t, row, err := s.existing(table, e, false)
	if err != nil {
		return err
	}
	if t.Counter == nil {
		return fmt.Errorf("%w: table %s has no direct counter", ErrInvalid, table)
	}
	writeCount(t.row(row)[t.plan.CountAt:], c)
	return nil
}

func (s *Switch) valueSet(name string) (*model.ValueSet, error) {
	for _, set := range s.program.plan.ValueSets {
		if set.Name == name {
			return set, nil
		}
	}
	return nil, fmt.Errorf("value set %s: %w", name, ErrNotFound)
}

// ValueSet lists a parser value set. As in BMv2, a value is the set's fields joined without padding.
func (s *Switch) ValueSet(name string) (values [][]byte, err error) {
	set, err := s.valueSet(name)
	if err != nil {
		return nil, err
	}
	for _, n := range s.valueSets[set.Index] {
		values = append(values, n.FillBytes(make([]byte, (set.Width+7)/8)))
	}
	return values, nil
}

// SetValueSet replaces the whole of a parser value set.
func (s *Switch) SetValueSet(name string, values [][]byte) error {
	set, err := s.valueSet(name)
	if err != nil {
		return err
	}
	var list []*big.Int
	for _, value := range values {
		n := new(big.Int).SetBytes(value)
		if n.BitLen() > set.Width {
			return fmt.Errorf("%w: value set %s has %d bits, too few for %#x", ErrInvalid, name, set.Width, value)
		}
		if !slices.ContainsFunc(list, func(m *big.Int) bool { return m.Cmp(n) == 0 }) {
			list = append(list, n)
		}
		if len(list) > set.Size {
			return fmt.Errorf("value set %s is %w, with %d values", name, ErrFull, set.Size)
		}
	}
	s.valueSets[set.Index] = list
	s.changed()
	return nil
}

// TakeDigest returns the oldest digest that has not been taken. At most 1,024 wait, and later ones are lost.
func (s *Switch) TakeDigest() (Digest, bool) {
	if len(s.digests) == 0 {
		return Digest{}, false
	}
	d := s.digests[0]
	s.digests = s.digests[1:]
	return d, true
}
