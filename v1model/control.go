package v1model

import "errors"

// The control methods name objects as the JSON does. A value is big-endian bytes: one that is passed in
// may have any length as long as it fits its field, and one that comes back has (width+7)/8 bytes.
// Their errors wrap one of these.
var (
	// ErrExists says that the entry, member, group or session is there already.
	ErrExists = errors.New("already exists")
	// ErrNotFound says that there is no such object, entry, member, group or session.
	ErrNotFound = errors.New("not found")
	// ErrFull says that a table, profile or value set has no room.
	ErrFull = errors.New("full")
	// ErrConstant says that the program declares the entry or default action constant.
	ErrConstant = errors.New("constant")
	// ErrInvalid says that a request is malformed, such as a value that is too wide.
	ErrInvalid = errors.New("invalid")
	// ErrRange says that an index lies outside its register, counter or meter.
	ErrRange = errors.New("index out of range")
	// ErrInUse says that an entry or a group still refers to what was to be deleted.
	ErrInUse = errors.New("in use")
)

// A Match is one key field of an entry. Its table's MatchKind says which parts count.
// An optional field is ternary, with a mask of all ones or of none.
type Match struct {
	Value     []byte // for a range, the low end
	Mask      []byte // ternary; empty matches anything
	High      []byte // range; the high end, included
	PrefixLen int    // LPM
}

// A Call is an action with its arguments, in the order of its parameters.
type Call struct {
	Action string
	Args   [][]byte
}

// An Entry is a row of a table. Match and Priority identify it.
type Entry struct {
	// Match has an element for each of the table's keys, in their order.
	Match []Match
	// Priority counts in tables with a ternary or range key. As in BMv2, and unlike in P4Runtime,
	// the lowest number wins; of equals, the oldest.
	Priority int
	// Call is what the entry does, unless its table has an action profile.
	Call
	// Member is the entry's member of the table's action profile, or its group if IsGroup is set.
	Member  uint32
	IsGroup bool
	// IdleTimeout is the number of ticks without a hit after which Expired reports the entry. 0 is never.
	IdleTimeout uint64

	// Const, LastHit, Count and Meter are filled in for entries that are read, and ignored in those written.
	Const   bool
	LastHit uint64
	Count   Count
	Meter   *MeterConfig
}

// A Member is an action of an action profile. The caller chooses its ID.
type Member struct {
	ID uint32
	Call
}

// A Group is a set of members of an action selector, of which a hash picks one.
// A member that is listed n times has n times the weight. The caller chooses the ID.
type Group struct {
	ID      uint32
	Members []uint32
}

// A Count is a cell of a counter. As in BMv2, every counter counts both packets and bytes.
type Count struct{ Packets, Bytes uint64 }

// A MeterConfig sets a two-rate, three-colour meter (RFC 2698), in the meter's unit: bytes or packets.
// Rates are per second. A meter without one marks everything green.
type MeterConfig struct{ CommittedRate, CommittedBurst, PeakRate, PeakBurst uint64 }

// A Replica is one copy that a multicast group or a clone session makes.
type Replica struct {
	Port     uint16
	Instance uint16 // the copy's egress_rid
}

// A Digest is what one call of digest() sent.
type Digest struct {
	Name   string
	Fields [][]byte
}

// An Expiry names an entry that has been idle for its IdleTimeout.
type Expiry struct {
	Table string
	Entry Entry
}
