package nic

import (
	"github.com/weft-lab/weft/param"
	"github.com/weft-lab/weft/roce/cc"
	"github.com/weft-lab/weft/units"
)

// A chooser picks each packet's UDP source port, and so its path through switches that hash on it.
type chooser interface {
	choose(now units.Time) path
	// answered is told that a packet sent from port has arrived, and whether it was marked.
	answered(now units.Time, port uint16, packet int, marked bool)
	// lost is told that a packet was trimmed or has timed out.
	lost(now units.Time, p path, timedOut bool)
}

// A path is a source port, with its place in the list that it came from.
type path struct{ port, place uint16 }

func (c *Config) readSpray(v *param.Values, f cc.Fabric) {
	switch c.Choice.Spray {
	case "":
	case "host-spray":
		aware := v.Bool("host-spray.aware", true, "whether a path is used less after a mark, a trim or a timeout")
		c.entropy = v.Int("host-spray.ports", 64, "source ports to spray over, if the controller gives no list", param.Between(1, 1<<14))
		rest := v.Time("host-spray.rest", f.ScaleTime(units.Millisecond), "time for which an aware flow avoids a port after a timeout",
			param.Between(0, maxTimeout), param.Derived("1ms at a round trip of 8.4us, in proportion"))
		c.newChooser = func(n *NIC, q *sender) chooser { return &rotation{nic: n, flow: q, aware: aware, rest: rest} }
	case "reps":
		freeze := v.Time("reps.freeze", f.ScaleTime(10*units.Millisecond), "time after a timeout for which no new port is tried",
			param.Between(0, maxTimeout), param.Derived("10ms at a round trip of 8.4us, in proportion"))
		c.newChooser = func(n *NIC, q *sender) chooser { return &reps{nic: n, flow: q, freeze: freeze} }
	case "plb":
		s := &plbSettings{
			threshold:  v.Float("plb.threshold", 0.5, "share of marked packets that makes a round trip congested", param.Between(0, 1)),
			idleRounds: v.Int("plb.idle_rounds", 3, "congested round trips after which a flow with nothing in flight changes its port", param.AtLeast(1)),
			rounds:     v.Int("plb.rounds", 12, "congested round trips after which any flow changes its port", param.AtLeast(1)),
		}
		c.newChooser = func(n *NIC, q *sender) chooser { return &plb{plbSettings: s, nic: n, flow: q} }
	default:
		v.Refuse("lb", "%w", param.Unknown("spraying scheme", c.Choice.Spray, []string{"host-spray", "reps", "plb"}))
	}
}

// ports returns the host's list of source ports towards dst, which may be empty.
func (n *NIC) ports(dst uint32) []uint16 {
	if n.host.Entropy == nil {
		return nil
	}
	list := n.host.Entropy(dst)
	return list[:min(len(list), 1<<16)]
}

// anyPort returns a random source port towards dst.
func (n *NIC) anyPort(dst uint32) uint16 {
	if list := n.ports(dst); len(list) > 0 {
		return list[n.random.Intn(len(list))]
	}
	return randomPort(&n.random)
}

// What each kind of trouble adds to a port's penalty, as in Ultra Ethernet's simulator.
const (
	markPenalty = 1
	trimPenalty = 4
	maxPenalty  = 15 // a timeout
)

// A rotation visits every port once a round, in a new order each round. If it is aware, it skips
// ports that have a penalty, and each packet takes 1 off the first that it skips. Even the
// greatest penalty wears off in less time than a timeout takes, so a port that timed out also rests.
type rotation struct {
	nic             *NIC
	flow            *sender
	aware           bool
	rest            units.Time
	ports           []port
	at, stride, due int // due is what is left of the round
}

type port struct {
	number     uint16
	penalty    uint8
	restsUntil units.Time
}

func (r *rotation) choose(now units.Time) path {
	list := r.nic.ports(r.flow.dst)
	count := len(list)
	if count == 0 {
		count = r.nic.cfg.entropy
	}
	if count != len(r.ports) {
		r.ports, r.due = make([]port, count), 0
	}
	for skipped := 0; ; skipped++ {
		r.step()
		number := dynamicPorts | (r.flow.port + uint16(r.at))
		if len(list) > 0 {
			number = list[r.at]
		}
		p := &r.ports[r.at]
		if p.number != number {
			*p = port{number: number}
		}
		if p.penalty == 0 && p.restsUntil <= now || skipped == count {
			return path{number, uint16(r.at)}
		}
		if skipped == 0 && p.penalty > 0 {
			p.penalty--
		}
	}
}

// step moves on by a stride that shares no factor with the number of ports, and so reaches them all.
func (r *rotation) step() {
	count := len(r.ports)
	if r.due == 0 {
		r.due, r.at, r.stride = count, r.nic.random.Intn(count), 1+r.nic.random.Intn(count)
		for gcd(r.stride, count) != 1 {
			r.stride--
		}
	}
	r.due--
	if r.at += r.stride; r.at >= count {
		r.at -= count
	}
}

func gcd(a, b int) int {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

func (r *rotation) answered(_ units.Time, number uint16, packet int, marked bool) {
	if marked {
		// The slot may have been reused since; if so its port will not match.
		r.penalise(path{number, r.flow.board.slots.at(packet).path.place}, markPenalty, 0)
	}
}

func (r *rotation) lost(now units.Time, p path, timedOut bool) {
	if timedOut {
		r.penalise(p, maxPenalty, now+r.rest)
	} else {
		r.penalise(p, trimPenalty, 0)
	}
}

func (r *rotation) penalise(p path, by uint8, restUntil units.Time) {
	if r.aware && int(p.place) < len(r.ports) && r.ports[p.place].number == p.port {
		port := &r.ports[p.place]
		port.penalty, port.restsUntil = min(port.penalty+by, maxPenalty), max(port.restsUntil, restUntil)
	}
}
