package v1model

// A MatchKind is how a table compares one of its keys.
type MatchKind uint8

// The match kinds. P4's optional is Ternary.
const (
	Exact MatchKind = iota
	LPM
	Ternary
	Range
)

// KeyInfo describes a key field of a table.
type KeyInfo struct {
	Name  string // as in P4Info
	Kind  MatchKind
	Width int // in bits
}

// ParamInfo describes a parameter of an action.
type ParamInfo struct {
	Name  string
	Width int // in bits
}

// ActionInfo describes an action of a table.
type ActionInfo struct {
	Name   string
	Params []ParamInfo
}

// TableInfo describes a table.
type TableInfo struct {
	Name         string
	Keys         []KeyInfo
	Actions      []ActionInfo
	Size         int
	Profile      string // its action profile or selector, or ""
	Counter      string // its direct counter, or ""
	Meter        string // its direct meter, or ""
	IdleTimeout  bool
	ConstDefault bool
}

// ArrayInfo describes an indexed counter or meter.
type ArrayInfo struct {
	Name string
	Size int
}

// An Access says what a pipeline's text does with a register, whatever the tables hold.
type Access struct{ Reads, Writes bool }

// RegisterInfo describes a register. The parser counts as ingress, and the deparser as egress.
type RegisterInfo struct {
	Name            string
	Width           int // in bits
	Size            int
	Ingress, Egress Access
}
