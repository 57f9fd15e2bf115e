package nic

import "github.com/weft-lab/weft/units"

// The defaults are those of Linux's TCP.
type plbSettings struct {
	threshold          float64
	idleRounds, rounds int
}

// plb (Qureshi et al., "PLB: Congestion Signals are Simple and Effective for Network Load Balancing",
// SIGCOMM 2022) keeps a flow on one port, and draws another after a timeout or a run of congested round trips.
type plb struct {
	*plbSettings
	nic  *NIC
	flow *sender

	roundEnd        int // the packet whose ACK ends the round
	answers, marked int // in this round
	congested       int // rounds in a row
}

func (p *plb) choose(units.Time) path {
	if p.congested >= p.rounds || p.congested >= p.idleRounds && p.idle() {
		p.move()
	}
	return path{port: p.flow.port}
}

// idle reports whether the packet being sent is the only one unacknowledged, so that it can overtake none.
func (p *plb) idle() bool { return p.flow.next-p.flow.acked <= 1 }

func (p *plb) move() {
	p.flow.port = p.nic.anyPort(p.flow.dst)
	p.congested, p.answers, p.marked = 0, 0, 0
}

func (p *plb) answered(_ units.Time, port uint16, packet int, marked bool) {
	if port != p.flow.port {
		return
	}
	if p.answers++; marked {
		p.marked++
	}
	if packet >= p.roundEnd {
		if p.congested++; float64(p.marked) < p.threshold*float64(p.answers) {
			p.congested = 0
		}
		p.roundEnd, p.answers, p.marked = p.flow.fresh, 0, 0
	}
}

func (p *plb) lost(_ units.Time, way path, timedOut bool) {
	if way.port != p.flow.port {
		return
	}
	if timedOut {
		p.move()
	} else { // a trimmed packet counts as a marked one
		p.answers++
		p.marked++
	}
}
