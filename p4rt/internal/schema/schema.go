// Package schema indexes a P4Info by id and by name. An Index never changes,
// so one serves any number of clients and servers at once.
package schema

import (
	"fmt"
	"strings"

	configv1 "github.com/p4lang/p4runtime/go/p4/config/v1"
	p4v1 "github.com/p4lang/p4runtime/go/p4/v1"
)

// MaxWidth is the widest field that a P4Info may declare, in bits.
const MaxWidth = 1 << 16

// An Object is anything that P4Info gives an id and a name.
type Object struct {
	ID          uint32
	Name, Alias string
}

func (o *Object) object() *Object { return o }

// A Field is a key of a table or value set, a parameter of an action, or a field of a controller header.
type Field struct {
	ID         uint32
	Name       string
	Width      int
	Kind       configv1.MatchField_MatchType // keys only
	Translated bool                          // it has a named type, whose width in the data plane may differ
}

// Fields is a list in the order of declaration.
type Fields []Field

// Index returns the position of the field with this id, or -1.
func (fs Fields) Index(id uint32) int {
	for i := range fs {
		if fs[i].ID == id {
			return i
		}
	}
	return -1
}

// Has reports whether a field has this name.
func (fs Fields) Has(name string) bool {
	for i := range fs {
		if fs[i].Name == name {
			return true
		}
	}
	return false
}

func (fs Fields) String() string {
	if len(fs) == 0 {
		return "none"
	}
	names := make([]string, len(fs))
	for i, f := range fs {
		names[i] = f.Name
	}
	return strings.Join(names, ", ")
}

// An Action is an action, whichever tables use it.
type Action struct {
	Object
	Params Fields
}

// A Table is a match-action table.
type Table struct {
	Object
	Proto   *configv1.Table
	Keys    Fields
	Actions Set[*Action]
	Scopes  map[uint32]configv1.ActionRef_Scope // by action id
	Ranked  bool                                // its entries have priorities
	Profile *Profile
	Counter *Array // direct
	Meter   *Array // direct
}

// InitialDefault returns the program's own default action, or nil if the P4Info does not give it.
func (t *Table) InitialDefault() *p4v1.Action {
	call := t.Proto.GetInitialDefaultAction()
	if call == nil {
		return nil
	}
	a := &p4v1.Action{ActionId: call.GetActionId()}
	for _, arg := range call.GetArguments() {
		a.Params = append(a.Params, &p4v1.Action_Param{ParamId: arg.GetParamId(), Value: arg.GetValue()})
	}
	return a
}

// A Profile is an action profile or selector.
type Profile struct {
	Object
	Proto  *configv1.ActionProfile
	Tables []*Table
}

// An Array is a counter, meter or register.
type Array struct {
	Object
	Size   int
	Table  *Table                    // of a direct counter or meter
	Unit   configv1.CounterSpec_Unit // of a counter
	Width  int                       // of a register; 0 if its cells are not numbers
	Signed bool
}

// A ValueSet is a parser value set.
type ValueSet struct {
	Object
	Keys Fields
	Size int
}

// A Digest is a kind of message from the data plane.
type Digest struct {
	Object
	Type *configv1.P4DataTypeSpec
}

// A Set holds the objects of one kind.
type Set[T interface{ object() *Object }] struct {
	All    []T // in the order of the P4Info
	byID   map[uint32]T
	byName map[string]T
}

func (s *Set[T]) add(v T) error {
	if s.byID == nil {
		s.byID, s.byName = map[uint32]T{}, map[string]T{}
	}
	o := v.object()
	if o.ID == 0 || o.Name == "" {
		return fmt.Errorf("%q (id %d) needs both a name and an id", o.Name, o.ID)
	}
	if other, ok := s.byID[o.ID]; ok {
		return fmt.Errorf("%s and %s have the same id, %d", other.object().Name, o.Name, o.ID)
	}
	if other, ok := s.byName[o.Name]; ok && other.object().Name == o.Name {
		return fmt.Errorf("%s is declared twice", o.Name)
	}
	s.All, s.byID[o.ID], s.byName[o.Name] = append(s.All, v), v, v
	if _, taken := s.byName[o.Alias]; !taken && o.Alias != "" {
		s.byName[o.Alias] = v
	}
	return nil
}

// ID returns the object with this id, or nil.
func (s *Set[T]) ID(id uint32) T { return s.byID[id] }

// Named returns the object with this full name or alias, or nil.
func (s *Set[T]) Named(name string) T { return s.byName[name] }

// Names lists the objects, for an error message.
func (s *Set[T]) Names() string {
	if len(s.All) == 0 {
		return "none"
	}
	names := make([]string, len(s.All))
	for i, v := range s.All {
		names[i] = v.object().Name
	}
	return strings.Join(names, ", ")
}

// Objects is everything that a P4Info declares.
type Objects struct {
	Proto               *configv1.P4Info
	Tables              Set[*Table]
	Actions             Set[*Action]
	Profiles            Set[*Profile]
	Counters, Meters    Set[*Array]
	DirectCounters      Set[*Array]
	Registers           Set[*Array]
	ValueSets           Set[*ValueSet]
	Digests             Set[*Digest]
	PacketIn, PacketOut Fields
}

// An Index is the underlying type of p4rt.Info. It hides Objects from that package's users,
// while the server can convert an Info back and look inside.
type Index struct{ objects *Objects }

// Objects returns what the index holds.
func (x *Index) Objects() *Objects { return x.objects }
