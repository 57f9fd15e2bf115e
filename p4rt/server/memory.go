package server

import (
	"bytes"
	"fmt"
	"maps"
	"slices"

	"github.com/weft-lab/weft/p4rt/internal/schema"
	"github.com/weft-lab/weft/v1model"
)

// A device holds a pipeline's entries and arrays. It is a *v1model.Switch, or a memory.
type device interface {
	Insert(table string, e v1model.Entry) error
	Modify(table string, e v1model.Entry) error
	Delete(table string, e v1model.Entry) error
	Find(table string, e v1model.Entry) (v1model.Entry, error)
	Entries(table string) ([]v1model.Entry, error)
	SetDefault(table string, e v1model.Entry) error
	ResetDefault(table string) error
	Default(table string) (v1model.Entry, error)
	SetDirectCounter(table string, e v1model.Entry, c v1model.Count) error
	SetDirectMeter(table string, e v1model.Entry, c *v1model.MeterConfig) error
	Counter(name string, index int) (v1model.Count, error)
	SetCounter(name string, index int, c v1model.Count) error
	Meter(name string, index int) (*v1model.MeterConfig, error)
	SetMeter(name string, index int, c *v1model.MeterConfig) error
	Register(name string, index int) ([]byte, error)
	SetRegister(name string, index int, value []byte) error
}

// A memory stands in for a chip whose program cannot be run: it remembers what was written, and forwards nothing.
// It relies on the pipeline to check names, indices and values.
type memory struct {
	info      *schema.Objects
	tables    map[string]map[string]v1model.Entry // by name and entryKey
	defaults  map[string]v1model.Entry
	counters  map[cell]v1model.Count
	meters    map[cell]*v1model.MeterConfig
	registers map[cell][]byte
}

type cell struct {
	array string
	index int
}

func newMemory(info *schema.Objects) *memory {
	m := &memory{
		info:      info,
		tables:    map[string]map[string]v1model.Entry{},
		defaults:  map[string]v1model.Entry{},
		counters:  map[cell]v1model.Count{},
		meters:    map[cell]*v1model.MeterConfig{},
		registers: map[cell][]byte{},
	}
	for _, t := range info.Tables.All {
		m.tables[t.Name] = map[string]v1model.Entry{}
	}
	return m
}

// detach copies the bytes that e shares with a request.
func detach(e v1model.Entry) v1model.Entry {
	e.Match, e.Args = slices.Clone(e.Match), slices.Clone(e.Args)
	for i := range e.Match {
		m := &e.Match[i]
		m.Value, m.Mask, m.High = bytes.Clone(m.Value), bytes.Clone(m.Mask), bytes.Clone(m.High)
	}
	for i := range e.Args {
		e.Args[i] = bytes.Clone(e.Args[i])
	}
	return e
}

func (m *memory) key(table string, e v1model.Entry) string {
	return entryKey(m.info.Tables.Named(table), e)
}

func (m *memory) Insert(table string, e v1model.Entry) error {
	rows, key := m.tables[table], m.key(table, e)
	if _, ok := rows[key]; ok {
		return fmt.Errorf("table %s: the entry %w", table, v1model.ErrExists)
	}
	if size := m.info.Tables.Named(table).Proto.GetSize(); int64(len(rows)) >= size {
		return fmt.Errorf("table %s is %w: it holds %d entries", table, v1model.ErrFull, size)
	}
	rows[key] = detach(e)
	return nil
}

func (m *memory) Find(table string, e v1model.Entry) (v1model.Entry, error) {
	found, ok := m.tables[table][m.key(table, e)]
	if !ok {
		return found, fmt.Errorf("table %s: entry %w", table, v1model.ErrNotFound)
	}
	return found, nil
}

func (m *memory) edit(table string, e v1model.Entry, change func(*v1model.Entry)) error {
	found, err := m.Find(table, e)
	if err == nil {
		change(&found)
		m.tables[table][m.key(table, e)] = found
	}
	return err
}

func (m *memory) Modify(table string, e v1model.Entry) error {
	return m.edit(table, e, func(old *v1model.Entry) {
		e.Count, e.Meter = old.Count, old.Meter
		*old = detach(e)
	})
}

func (m *memory) SetDirectCounter(table string, e v1model.Entry, c v1model.Count) error {
	return m.edit(table, e, func(old *v1model.Entry) { old.Count = c })
}

func (m *memory) SetDirectMeter(table string, e v1model.Entry, c *v1model.MeterConfig) error {
	return m.edit(table, e, func(old *v1model.Entry) { old.Meter = c })
}

func (m *memory) Delete(table string, e v1model.Entry) error {
	_, err := m.Find(table, e)
	delete(m.tables[table], m.key(table, e))
	return err
}

func (m *memory) Entries(table string) (list []v1model.Entry, _ error) {
	for _, key := range slices.Sorted(maps.Keys(m.tables[table])) {
		list = append(list, m.tables[table][key])
	}
	return list, nil
}

func (m *memory) SetDefault(table string, e v1model.Entry) error {
	m.defaults[table] = detach(e)
	return nil
}

func (m *memory) ResetDefault(table string) error {
	delete(m.defaults, table)
	return nil
}

func (m *memory) Default(table string) (e v1model.Entry, err error) {
	e, written := m.defaults[table]
	if t := m.info.Tables.Named(table); !written && t.InitialDefault() != nil {
		e.Call, err = parseCall(t, t.InitialDefault(), true)
	}
	return e, err
}

func (m *memory) Counter(name string, i int) (v1model.Count, error) {
	return m.counters[cell{name, i}], nil
}

func (m *memory) SetCounter(name string, i int, c v1model.Count) error {
	m.counters[cell{name, i}] = c
	return nil
}

func (m *memory) Meter(name string, i int) (*v1model.MeterConfig, error) {
	return m.meters[cell{name, i}], nil
}

func (m *memory) SetMeter(name string, i int, c *v1model.MeterConfig) error {
	m.meters[cell{name, i}] = c
	return nil
}

func (m *memory) Register(name string, i int) ([]byte, error) { return m.registers[cell{name, i}], nil }

func (m *memory) SetRegister(name string, i int, value []byte) error {
	m.registers[cell{name, i}] = bytes.Clone(value)
	return nil
}
