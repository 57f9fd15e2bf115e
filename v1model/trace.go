package v1model

import (
	"fmt"
	"math/big"
	"strings"

	"github.com/weft-lab/weft/v1model/internal/lower"
)

// A TraceKind says what a TraceEvent reports.
type TraceKind uint8

// The kinds of event, with the fields that they set.
const (
	TraceState       TraceKind = iota // the parser enters the state Name
	TraceParserError                  // the parser ends with the error Name
	TraceTable                        // the table Name is given Keys, has a hit if Result, and runs Action with Args
	TraceCondition                    // the condition Text comes out as Result
	TraceRead                         // the register Name has Value at Index; without a Value, Index is out of range
	TraceWrite                        // the register Name is given Value at Index; the same
	TraceClone                        // a clone to the session Index is asked for
	TraceDrop                         // mark_to_drop is called
	TraceResubmit                     // resubmit is called
	TraceRecirculate                  // recirculate is called
	TraceTruncate                     // truncate is called, with the length Index
	TraceDigest                       // digest is called
)

// A TraceEvent is a step of a pass. The receiver may keep it.
type TraceEvent struct {
	Kind TraceKind
	// File, Line and Text are the place in the P4 source, where p4c has recorded one.
	File string
	Line int
	Text string

	Name       string
	Result     bool
	Action     string
	Keys, Args [][]byte
	Index      uint64
	Value      []byte
}

// SetTrace has the switch report each step of each pass, from the next on, or stop if report is nil.
// Tracing changes no result, and costs nothing while it is off. The function must not call the switch.
//
// A statement that p4c has wrapped in a table of its own shows as a miss in a table without keys.
func (s *Switch) SetTrace(report func(TraceEvent)) {
	if (report == nil) != (s.trace == nil) {
		s.variant, s.other, s.ingress, s.egress = s.other, s.variant, nil, nil
	}
	s.trace = report
}

// changed notes that the modes or an index may be out of date.
func (s *Switch) changed() { s.variant, s.other, s.ingress, s.egress = nil, nil, nil, nil }

func (s *Switch) report(site *lower.TraceSite) {
	e := TraceEvent{
		Kind: TraceKind(site.Kind), File: site.Source.File, Line: site.Source.Line, Text: site.Source.Text,
		Name: site.Name, Result: site.Result, Action: site.Action,
	}
	switch values := s.values(site.Widths); {
	case e.Kind == TraceTable:
		e.Keys, e.Args = values[:site.Keys:site.Keys], values[site.Keys:]
	case e.Kind == TraceParserError:
		for name, code := range s.program.plan.Errors {
			if code == s.arg(0) {
				e.Name = name
			}
		}
	case len(values) == 2:
		e.Index, e.Value = s.arg(0), values[1]
	case len(values) == 1:
		e.Index = s.arg(0)
	}
	s.trace(e)
}

// String describes the step, without its place.
func (e TraceEvent) String() string {
	list := func(values ...[]byte) string {
		var parts []string
		for _, v := range values {
			if n := new(big.Int).SetBytes(v); n.BitLen() <= 24 {
				parts = append(parts, n.String())
			} else {
				parts = append(parts, fmt.Sprintf("%#x", n))
			}
		}
		return strings.Join(parts, ", ")
	}
	if (e.Kind == TraceRead || e.Kind == TraceWrite) && e.Value == nil {
		return fmt.Sprintf("%s[%d] is out of range", e.Name, e.Index)
	}
	switch e.Kind {
	case TraceState:
		return "state " + e.Name
	case TraceParserError:
		return "parser error " + e.Name
	case TraceTable:
		outcome := "miss"
		if e.Result {
			outcome = "hit"
		}
		return fmt.Sprintf("table %s(%s) %s: %s(%s)", e.Name, list(e.Keys...), outcome, e.Action, list(e.Args...))
	case TraceCondition:
		return fmt.Sprintf("if %s: %t", e.Text, e.Result)
	case TraceRead:
		return fmt.Sprintf("read %s[%d]: %s", e.Name, e.Index, list(e.Value))
	case TraceWrite:
		return fmt.Sprintf("write %s[%d] = %s", e.Name, e.Index, list(e.Value))
	case TraceClone:
		return fmt.Sprintf("clone to session %d", e.Index)
	case TraceTruncate:
		return fmt.Sprintf("truncate to %d bytes", e.Index)
	case TraceDrop:
		return "mark to drop"
	case TraceResubmit:
		return "resubmit"
	case TraceRecirculate:
		return "recirculate"
	}
	return "digest"
}
