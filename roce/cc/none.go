package cc

import (
	"github.com/weft-lab/weft/param"
	"github.com/weft-lab/weft/units"
)

func readNone(*param.Values, Fabric) Algorithm {
	return Algorithm{Start: func(f Flow) Controller { return &steady{Flow: f, rate: f.Line} }}
}

// steady holds its rate and ignores all feedback. The other controllers embed it, and replace what they need.
type steady struct {
	Flow
	rate units.Rate
}

func (s *steady) Send(units.Time, int) units.Rate { return s.rate }
func (s *steady) Notified(units.Time)             {}
func (s *steady) Acked(units.Time, *Ack)          {}
func (s *steady) TimedOut(int)                    {}
func (s *steady) Rate(units.Time) units.Rate      { return s.rate }
func (s *steady) Window() units.Size              { return 0 }

// cut multiplies the rate by factor, down to floor.
func (s *steady) cut(factor float64, floor units.Rate) {
	s.rate = min(max(units.Rate(float64(s.rate)*factor), floor), s.Line)
	*s.Cuts++
}
