package server

import (
	"cmp"
	"math"
	"math/bits"
	"slices"

	p4v1 "github.com/p4lang/p4runtime/go/p4/v1"
)

// sweepInterval is the least time between two searches for idle entries, in ns: each visits all entries that age.
const sweepInterval = 1e6

// Poll sends the controller the digests and idle timeouts that are due at now, in the switch's ticks.
// Hold the lock. Call it after each pass through ingress or burst of them, and now and then when there is none.
// It looks for idle entries at most once a millisecond, and is otherwise cheap.
func (s *Server) Poll(now uint64) {
	p := s.running.Load()
	if p == nil || p.sw == nil {
		return
	}
	p.now = max(p.now, now)
	if len(p.Digests.All) > 0 {
		p.pollDigests()
	}
	if p.ageing && p.now >= p.nextSweep {
		p.nextSweep = p.now + p.ticks(sweepInterval)
		p.pollIdle()
	}
}

func (p *pipeline) pollIdle() {
	for batch := range slices.Chunk(p.sw.Expired(p.now), 1000) {
		m := &p4v1.IdleTimeoutNotification{Timestamp: p.nanoseconds(p.now)}
		for _, x := range batch {
			if t := p.Tables.Named(x.Table); t != nil {
				e := formatKey(t, x.Entry)
				p.notes[entryKey(t, x.Entry)].addTo(e)
				m.TableEntry = append(m.TableEntry, e)
			}
		}
		p.server.streams.notify(&p4v1.StreamMessageResponse{
			Update: &p4v1.StreamMessageResponse_IdleTimeoutNotification{IdleTimeoutNotification: m}})
	}
}

func (p *pipeline) ticksPerSecond() uint64 {
	return cmp.Or(p.server.options.Switch.TicksPerSecond, 1e9)
}

// ticks rounds up, so that a short timeout does not become none.
func (p *pipeline) ticks(ns int64) uint64 { return scale(uint64(ns), p.ticksPerSecond(), 1e9) }

func (p *pipeline) nanoseconds(ticks uint64) int64 {
	return int64(scale(ticks, 1e9, p.ticksPerSecond()))
}

// scale returns x*num/den, rounded up, and at most the largest int64.
func scale(x, num, den uint64) uint64 {
	hi, lo := bits.Mul64(x, num)
	if hi >= den {
		return math.MaxInt64
	}
	q, r := bits.Div64(hi, lo, den)
	return min(q, math.MaxInt64-1) + min(r, 1)
}
