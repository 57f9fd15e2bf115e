package sim

import (
	"github.com/weft-lab/weft/frame"
	"github.com/weft-lab/weft/internal/rng"
	"github.com/weft-lab/weft/internal/tm"
	"github.com/weft-lab/weft/roce/nic"
	"github.com/weft-lab/weft/units"
)

const byteTimeShift = 16

// A port is one end of a link. It sends on one direction, and holds the frames that are on the other.
type port struct {
	// The sending half, which only its own node touches.
	freeAt   units.Time // when the last bit of the current frame has left
	due      units.Time // what the node's agenda has for sending
	byteTime uint64     // picoseconds, shifted
	delay    units.Time
	peer     *port
	across   int32 // the worker that has the peer, or -1 if it is ours
	impaired bool  // frames need a second look: the link is down or lossy, or somebody is watching
	down     bool

	index int32 // the port's number less one
	node  *node
	// incoming holds the frames on their way here, in order of arrival. Only the first is on the agenda.
	incoming frame.Queue

	nic       *nic.NIC // of a host
	rate      units.Rate
	lossShare float64
	loss      uint64 // that probability, of 2^64
	random    rng.Stream
	pause     tm.Pause // of a host
}

// FrameTime returns the time that a frame of that wire size takes to leave on a link.
func (c Config) FrameTime(rate units.Rate, wire int) units.Time {
	return frameTime(byteTime(rate), int32(wire), c.wholeNanoseconds)
}

func byteTime(rate units.Rate) uint64 { return uint64(rate.Time(1 << byteTimeShift)) }

func frameTime(byteTime uint64, wire int32, wholeNanoseconds bool) units.Time {
	t := uint64(wire) * byteTime >> byteTimeShift
	if wholeNanoseconds {
		t -= t % uint64(units.Nanosecond)
	}
	return units.Time(t)
}

// send puts a frame on a port's link.
func (w *worker) send(now units.Time, p *port, f *frame.Frame) {
	p.freeAt = now + frameTime(p.byteTime, f.Wire, w.wholeNanoseconds)
	f.At = p.freeAt + p.delay
	if p.impaired && !w.impair(now, p, f) {
		return
	}
	if p.across >= 0 {
		w.post(p, f)
		return
	}
	w.deliver(p.peer, f)
}

// deliver adds a frame to those on their way to one of the worker's own ports.
func (w *worker) deliver(to *port, f *frame.Frame) {
	first := to.incoming.Front() == nil
	to.incoming.Push(f)
	if first {
		n := to.node
		n.agenda.set(int(to.index), f.At)
		*n.next, w.earliest = min(*n.next, f.At), min(w.earliest, f.At)
	}
}

// impair reports whether the frame is still to be delivered in the usual way.
// Random loss spares pause frames, so that it shows how the transport copes and not how headroom overflows.
func (w *worker) impair(now units.Time, p *port, f *frame.Frame) bool {
	if p.node.capture != nil {
		p.node.capture.Add(now, f)
	}
	switch {
	case p.down:
		w.lose(now, f, tm.LinkDown)
	case p.loss != 0 && !tm.IsPause(f) && p.random.Uint64() <= p.loss:
		w.lose(now, f, tm.LinkLoss)
	case w.run.sim.Tamper != nil:
		w.tamper(now, p, f)
	default:
		return true
	}
	return false
}

func (w *worker) lose(now units.Time, f *frame.Frame, cause tm.Cause) {
	if !tm.IsPause(f) {
		w.drops[cause]++
		if cause == tm.LinkDown {
			w.lastLoss = max(w.lastLoss, now)
		}
	}
	w.pool.Put(f)
}

// tamper delivers a frame by its time of arrival, as a frame that was held up may be overtaken.
func (w *worker) tamper(now units.Time, p *port, f *frame.Frame) {
	lose, delay := w.run.sim.Tamper(now, p.node.id, int(p.index)+1, f)
	if lose {
		w.lose(now, f, tm.LinkLoss)
		return
	}
	f.At += delay
	rest := p.peer.incoming
	p.peer.incoming = frame.Queue{}
	for rest.Front() != nil && rest.Front().At <= f.At {
		w.deliver(p.peer, rest.Pop())
	}
	for w.deliver(p.peer, f); rest.Front() != nil; {
		w.deliver(p.peer, rest.Pop())
	}
}
