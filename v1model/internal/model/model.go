// Package model reads the JSON that p4c writes for BMv2, checks it, and resolves its names into pointers.
//
// Everything that a packet carries through the program is numbered as 64-bit variables: a field has one for each
// 64 bits, least significant first, and each header's validity and each stack's next index has one.
package model

import (
	"math/big"

	"github.com/weft-lab/weft/v1model/internal/hashes"
)

// A Program is a whole v1model program. It does not change once read.
type Program struct {
	Vars     []int // the width of each variable
	Headers  []*Header
	Standard map[string]*Field // standard_metadata
	Errors   map[string]uint64

	Start           *State
	States          []*State
	ValueSets       []*ValueSet
	Ingress, Egress []*Node // each node comes before those that it leads to
	Checksums       []*Checksum
	Deparser        []*Primitive
	Emit            []*Header

	Tables                      []*Table
	Profiles                    []*Profile
	Registers, Counters, Meters []*Array
	Lists, Digests              map[uint64]*List
	Calculations                []*Calculation
}

// A Source is a place in the P4 text.
type Source struct {
	File, Text string
	Line       int
}

// Limbs returns the number of words that hold width bits.
func Limbs(width int) int { return max(1, (width+63)/64) }

// A Field is a field of a header or of metadata.
type Field struct {
	Name   string
	Header *Header
	Var    int
	Width  int // of a varbit: the most
	Signed bool
	Varbit bool
}

// A Header is a header or a block of metadata. Its variables are Valid and those after it, up to End.
type Header struct {
	Name       string
	Type       string
	Metadata   bool
	Fields     []*Field
	Valid, End int
	Length     int // the variable that holds the length in bytes of Varbit
	Varbit     *Field
	Bytes      int       // without Varbit
	Union      []*Header // the members of its union, itself included
}

// A Stack is a stack of unions, or of headers, each of which then counts as a union of one.
type Stack struct {
	Elements [][]*Header
	Next     int // a variable
}

// An Array is a register, a counter or a meter.
type Array struct {
	Name   string
	Index  int // among those of its kind
	Size   int
	Width  int    // of a register
	Bytes  bool   // whether a meter counts bytes
	Direct bool   // whether it belongs to a table
	Target *Field // of a direct meter
}

// An Expr is an expression or an argument. Op is the JSON's operator or, for a leaf, its type.
type Expr struct {
	Op          string
	Left, Right *Expr
	Cond        *Expr
	Number      *big.Int
	Index       int // a parameter, a member, a field of a stack's header, or the offset of a lookahead
	Width       int // of a lookahead, or of a constant in a list
	Field       *Field
	Headers     []*Header // one header, or the members of a union
	Stack       *Stack
	Array       *Array
	Calculation *Calculation
}

// Walk calls visit for e and every expression in it.
func (e *Expr) Walk(visit func(*Expr)) {
	if e != nil {
		visit(e)
		e.Left.Walk(visit)
		e.Right.Walk(visit)
		e.Cond.Walk(visit)
	}
}

// A Primitive is a statement of an action, the parser or the deparser.
type Primitive struct {
	Op     string
	Args   []*Expr
	Source Source
}

// A Param is a parameter of an action.
type Param struct {
	Name  string
	Width int
}

// An Action is an action.
type Action struct {
	Name   string
	Params []Param
	Body   []*Primitive
}

// A Call is one of a table's actions, by its position there, with arguments.
type Call struct {
	Action int
	Args   []*big.Int
}

// A Kind is a match kind.
type Kind uint8

// The match kinds.
const (
	Exact Kind = iota
	LPM
	Ternary
	Range
)

// A Key is a key field of a table.
type Key struct {
	Name  string
	Kind  Kind
	Field *Field
	Mask  *big.Int // or nil
}

// A Match is a key field of an entry: the values from Low to High, of the bits in Mask.
type Match struct{ Low, High, Mask *big.Int }

// An Entry is a constant entry.
type Entry struct {
	Match    []Match
	Priority int
	Call
}

// A Table is a match-action table.
type Table struct {
	Name    string
	Index   int
	Source  Source
	Keys    []Key
	Ranked  bool // whether entries have priorities
	Size    int
	Actions []*Action
	Default Call    // Action is -1 if there is none
	Entries []Entry // in the order of the program
	Profile *Profile
	Counter *Array
	Meter   *Array

	ConstDefault, Timeout bool

	// What comes next: Hit or Miss if ByHit, and otherwise Next of the action, or Miss if none runs.
	ByHit     bool
	Hit, Miss *Node
	Next      []*Node
}

// A Profile is an action profile, or a selector if it has a Hash.
type Profile struct {
	Name string
	Size int
	Hash *Calculation
}

// A Node is a step of a control: a table or a condition. The nil Node is the end.
type Node struct {
	Name        string
	Source      Source
	Table       *Table
	Cond        *Expr
	True, False *Node
}

// A State is a parser state. The nil State accepts.
type State struct {
	Name   string
	Source Source
	Body   []*Primitive
	Key    []*Expr
	Cases  []Case
}

// A Case is a transition. It is the default if it has neither Value nor Set.
// In Value and Mask, each part of the key is padded to whole bytes.
type Case struct {
	Value, Mask *big.Int
	Set         *ValueSet
	Next        *State
}

// A ValueSet is a parser value set.
type ValueSet struct {
	Name               string
	Index, Width, Size int
}

// A Calculation is a hash of fields and constants, and perhaps of the payload after them.
type Calculation struct {
	Algorithm int // in hashes.All
	Input     []*Expr
	Payload   bool
}

// Hash returns the algorithm.
func (c *Calculation) Hash() *hashes.Algorithm { return hashes.All[c.Algorithm] }

// A Checksum is a call of verify_checksum or update_checksum.
type Checksum struct {
	Target         *Field
	Calculation    *Calculation
	Cond           *Expr // or nil
	Verify, Update bool
}

// A List is the fields that a clone, resubmission or recirculation preserves, or that a digest sends.
type List struct {
	Name   string
	ID     uint64
	Fields []*Expr
}
