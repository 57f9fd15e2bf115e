package control

import (
	"slices"

	"github.com/weft-lab/weft/topo"
)

// A hop is one direction of a link between switches.
type hop struct {
	from, to topo.NodeID
	link     int
}

// Cycle looks for a cyclic buffer dependency, without which PFC cannot deadlock: a ring of links in which
// traffic between leaves may go from each into the next. It returns the ring's switches in order, or nil.
func (r *Routes) Cycle() []topo.NodeID {
	if r.onlyUpThenDown() {
		return nil
	}
	follows := map[hop][]hop{}
	var hops []hop
	r.eachTurn(func(in, out hop) {
		if follows[in] == nil {
			hops = append(hops, in)
		}
		if !slices.Contains(follows[in], out) {
			follows[in] = append(follows[in], out)
		}
	})
	done := map[hop]bool{}
	var search func(path []hop) []hop
	search = func(path []hop) []hop {
		last := path[len(path)-1]
		if i := slices.Index(path, last); i < len(path)-1 {
			return path[i : len(path)-1]
		}
		for _, next := range follows[last] {
			if !done[next] {
				if ring := search(append(path, next)); ring != nil {
					return ring
				}
			}
		}
		done[last] = true
		return nil
	}
	for _, start := range hops {
		var switches []topo.NodeID
		for _, h := range search([]hop{start}) {
			switches = append(switches, h.from)
		}
		if switches != nil {
			return switches
		}
	}
	return nil
}

// eachUsed visits, once each, the hops that traffic from any leaf to this one may take.
func (r *Routes) eachUsed(leaf int, visit func(hop)) {
	reached := make([]bool, len(r.t.Nodes))
	queue := slices.Clone(r.t.Leaves)
	for i := 0; i < len(queue); i++ {
		sw := queue[i]
		r.ports(sw, leaf, func(p topo.Port) {
			visit(hop{sw, p.Peer, p.Link})
			if !reached[p.Peer] && r.t.Nodes[p.Peer].Tier > 1 {
				reached[p.Peer], queue = true, append(queue, p.Peer)
			}
		})
	}
}

func (r *Routes) eachTurn(visit func(in, out hop)) {
	for leaf := range r.t.Leaves {
		r.eachUsed(leaf, func(in hop) {
			r.ports(in.to, leaf, func(p topo.Port) { visit(in, hop{in.to, p.Peer, p.Link}) })
		})
	}
}

// onlyUpThenDown is the quick test: routes that never climb again once they have stopped climbing have no cycle.
// A switch descends all the way exactly if its distance from the leaf is its height above it.
func (r *Routes) onlyUpThenDown() bool {
	nodes, ok := r.t.Nodes, true
	for leaf := 0; leaf < len(r.t.Leaves) && ok; leaf++ {
		r.eachUsed(leaf, func(h hop) {
			ok = ok && (nodes[h.to].Tier > nodes[h.from].Tier || r.Hops(h.to, leaf) == nodes[h.to].Tier-1)
		})
	}
	return ok
}
