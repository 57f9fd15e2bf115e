package nic

import "github.com/weft-lab/weft/units"

// reps (Bonato et al., "REPS: Recycled Entropy Packet Spraying") sends each packet from the port of
// one that came back unmarked, and tries a random port only when it has none. After a timeout it
// stops trying for a while, since a random port may lead to the failure again.
type reps struct {
	nic    *NIC
	flow   *sender
	freeze units.Time

	good        [8]uint16 // a ring, where 0 is an empty place
	next        uint8     // the place to fill next; the unused ports are those just before it
	unused      uint8
	frozenUntil units.Time
}

func (r *reps) place(i uint8) *uint16 { return &r.good[int(i)%len(r.good)] }

func (r *reps) choose(now units.Time) path {
	for r.unused > 0 {
		port := *r.place(r.next - r.unused)
		if r.unused--; port != 0 {
			return path{port: port}
		}
	}
	for i := 0; i < len(r.good) && now < r.frozenUntil; i++ {
		port := *r.place(r.next)
		if r.next++; port != 0 {
			return path{port: port}
		}
	}
	return path{port: r.nic.anyPort(r.flow.dst)}
}

func (r *reps) answered(_ units.Time, port uint16, _ int, marked bool) {
	if !marked {
		*r.place(r.next) = port
		r.next, r.unused = r.next+1, min(r.unused+1, uint8(len(r.good)))
	}
}

func (r *reps) lost(now units.Time, p path, timedOut bool) {
	if !timedOut {
		return
	}
	for i, port := range r.good {
		if port == p.port {
			r.good[i] = 0
		}
	}
	if now >= r.frozenUntil {
		r.frozenUntil = now + r.freeze
	}
}
