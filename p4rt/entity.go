package p4rt

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	p4v1 "github.com/p4lang/p4runtime/go/p4/v1"
)

// An Entity is something that a switch holds: an Entry, Default, CloneSession or MulticastGroup.
type Entity interface {
	// String names the entity and says what it does.
	String() string
	// encode leaves out all but the key if keyOnly is set.
	encode(e *encoder, keyOnly bool) (*p4v1.Entity, error)
}

// A Match gives key fields by name. All but exact ones may be left out, and then match anything.
type Match map[string]Field

// Args gives an action's arguments by name.
type Args map[string]uint64

// An Entry is a row of a table. Table and Action are full names or aliases.
type Entry struct {
	Table string
	Match Match
	// Priority is above 0 exactly when the table has a ternary, range or optional key. The largest wins.
	Priority int32
	Action   string
	Args     Args
	// WideArgs gives arguments as big-endian bytes, for those that may exceed 64 bits.
	WideArgs map[string][]byte
}

// A Default is what a table does when no entry matches, and all that a keyless table holds.
// Installing one modifies it. Deleting one, or leaving Action empty, restores the program's own.
type Default struct {
	Table, Action string
	Args          Args
	WideArgs      map[string][]byte
}

// A CloneSession sends one whole copy of a packet to Port.
type CloneSession struct{ ID, Port uint32 }

// A MulticastGroup sends a copy to each of Ports. A port that is listed again gets
// another copy, and its copies have the instances 0, 1, 2 and so on.
type MulticastGroup struct {
	ID    uint32
	Ports []uint32
}

func (e Entry) String() string {
	var fields []string
	for _, name := range slices.Sorted(maps.Keys(e.Match)) {
		fields = append(fields, name+"="+e.Match[name].String())
	}
	s := fmt.Sprintf("%s[%s]", e.Table, strings.Join(fields, ", "))
	if e.Priority != 0 {
		s += fmt.Sprintf(" priority %d", e.Priority)
	}
	return s + callString(e.Action, e.Args, e.WideArgs)
}

func (d Default) String() string {
	return d.Table + "[default]" + callString(d.Action, d.Args, d.WideArgs)
}

func (s CloneSession) String() string {
	return fmt.Sprintf("clone session %d -> port %d", s.ID, s.Port)
}

func (g MulticastGroup) String() string {
	return fmt.Sprintf("multicast group %d -> ports %v", g.ID, g.Ports)
}

func callString(action string, args Args, wide map[string][]byte) string {
	if action == "" {
		return ""
	}
	var list []string
	for name, v := range args {
		list = append(list, name+"="+number{small: v}.String())
	}
	for name, v := range wide {
		list = append(list, name+"="+number{wide: string(v)}.String())
	}
	slices.Sort(list)
	return fmt.Sprintf(" -> %s(%s)", action, strings.Join(list, ", "))
}

// A foreign entity was read from a switch, and says more than the exported types can:
// an entry that points into an action profile, say. It can be printed, written back and deleted.
type foreign struct {
	text      string
	full, key *p4v1.Entity
}

func (f foreign) String() string { return f.text }

func (f foreign) encode(_ *encoder, keyOnly bool) (*p4v1.Entity, error) {
	if keyOnly {
		return f.key, nil
	}
	return f.full, nil
}
