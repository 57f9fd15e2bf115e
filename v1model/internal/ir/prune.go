package ir

import "slices"

// maxSpeculated is the number of operations that may be done needlessly to save a branch, which a processor that
// guesses wrong pays some fifteen cycles for.
const maxSpeculated = 10

// ways returns the number of ways into k that are still taken.
func (k *Block) ways() (n int) {
	for _, p := range k.preds {
		if p.reached && slices.Contains(p.succs, k) {
			n++
		}
	}
	return n
}

// skip follows the way from k to next past blocks that do nothing, and returns its last step.
// It reports whether no other way joins it before that.
func skip(k, next *Block) (from, to *Block, alone bool) {
	for alone = true; len(next.effects) == 0 && len(next.phis) == 0 && len(next.succs) == 1; {
		k, next, alone = next, next.succs[0], alone && next.ways() == 1
	}
	return k, next, alone
}

// prune removes the branches that make no difference, or only a small one that Selects can make instead.
// It reports whether there were any.
func (s *finisher) prune() (changed bool) {
	for _, k := range slices.Backward(s.order) {
		if len(k.succs) != 2 {
			continue
		}
		yes, to, alone := skip(k, k.succs[0])
		no, other, private := skip(k, k.succs[1])
		if to != other {
			continue
		}
		i, j := slices.Index(to.preds, yes), slices.Index(to.preds, no)
		var phis, ifYes, ifNo []Value
		for _, v := range to.phis {
			if in := s.inputs[v]; in[i] != in[j] {
				phis, ifYes, ifNo = append(phis, v), append(ifYes, in[i]), append(ifNo, in[j])
			}
		}
		if len(phis) > 0 && (!alone || !private || !s.cheap(k.control, ifYes, ifNo)) {
			continue
		}
		for n, v := range phis {
			s.inputs[v][i] = s.Select(k.control, ifYes[n], ifNo[n])
		}
		k.succs, changed = k.succs[:1], true
		if private {
			no.reached = false
		}
		if to.ways() == 1 && private {
			for _, v := range to.phis {
				s.nodes[v] = node{op: alias, a: s.inputs[v][i]}
			}
			to.phis = nil
		}
	}
	return changed
}

// cheap reports whether little of what two ways compute is needed by one alone.
func (s *finisher) cheap(cond Value, yes, no []Value) bool {
	cost := len(yes)
	for _, side := range [2][2][]Value{{yes, no}, {no, yes}} {
		paid := s.cone(append([]Value{cond}, side[1]...), nil, 64)
		cost += len(s.cone(side[0], paid, maxSpeculated))
	}
	return cost <= maxSpeculated
}

// cone lists floating values and their operands, nearest first, without those that are paid for. It stops once it has
// more than limit.
func (s *finisher) cone(roots, paid []Value, limit int) (list []Value) {
	add := func(v Value) {
		for s.nodes[v].op == alias {
			v = s.nodes[v].a
		}
		if op := s.nodes[v].op; op != Const && op.floats() && !slices.Contains(list, v) && !slices.Contains(paid, v) {
			list = append(list, v)
		}
	}
	for _, v := range roots {
		add(v)
	}
	for i := 0; i < len(list) && len(list) <= limit; i++ {
		n := s.nodes[list[i]]
		add(n.a)
		add(n.b)
		add(n.c)
	}
	return list
}
