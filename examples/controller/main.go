// Command controller runs a scheme that has a table of its own: weighted ECMP, on a fabric that lacks some links.
// It needs p4c. From the root of the checkout:
//
//	go run ./examples/controller
package main

import (
	"context"
	"flag"
	"fmt"
	"log"

	"github.com/weft-lab/weft/lb"
	"github.com/weft-lab/weft/p4rt"
	"github.com/weft-lab/weft/param"
	"github.com/weft-lab/weft/testbed"
	"github.com/weft-lab/weft/topo"
)

// wcmp is the half of wcmp.p4 that runs in Go.
type wcmp struct{}

// Plan is called once a run. The function that it returns is called for each switch, and again when routes change.
func (wcmp) Plan(f *lb.Fabric, _ map[string]uint64, _ *param.Values) (lb.Tables, error) {
	return func(sw topo.NodeID) (entries []p4rt.Entity) {
		if f.Topology.Nodes[sw].Tier != 1 {
			return nil
		}
		for leaf, id := range f.Topology.Leaves {
			if id != sw {
				entries = append(entries, shares(leaf, weights(f, sw, leaf))...)
			}
		}
		return entries
	}, nil
}

// weights returns what each of a switch's candidates can carry to a leaf, in Mb/s.
func weights(f *lb.Fabric, sw topo.NodeID, leaf int) []uint64 {
	route := f.Route(sw, leaf)
	own, parallel := make([]uint64, route.Candidates), map[topo.NodeID]uint64{}
	port := func(c int) topo.Port { return f.Topology.Nodes[sw].Ports[int(route.First)+c-1] }
	for c := range own {
		if route.Live>>c&1 == 1 {
			own[c] = uint64(f.Topology.Links[port(c).Link].Rate) / 1e6
			parallel[port(c).Peer]++
		}
	}
	for c := range own {
		if next := port(c).Peer; own[c] > 0 && next != f.Topology.Leaves[leaf] {
			var beyond uint64
			for _, w := range weights(f, next, leaf) {
				beyond += w
			}
			own[c] = min(own[c], beyond/parallel[next])
		}
	}
	return own
}

// shares cuts the 16-bit hash into ranges in proportion to the weights.
func shares(leaf int, weights []uint64) (entries []p4rt.Entity) {
	var total, sum, from uint64
	for _, w := range weights {
		total += w
	}
	for c, w := range weights {
		sum += w
		if to := sum << 16 / max(total, 1); to > from {
			entries = append(entries, p4rt.Entry{
				Table: "wcmp.shares", Match: p4rt.Match{"leaf": p4rt.Exact(uint64(leaf)), "hash": p4rt.Range(from, to-1)}, Priority: 1,
				Action: "wcmp.take", Args: p4rt.Args{"candidate": uint64(c)},
			})
			from = to
		}
	}
	return entries
}

// compare runs ECMP and the scheme on the same flows. Three of the four links from spine0 to leaf1 are down.
func compare(ctx context.Context, program string) ([]*testbed.Summary, error) {
	scheme, err := testbed.LoadScheme(ctx, program)
	if err != nil {
		return nil, err
	}
	scheme.Controller = wcmp{}
	experiment, err := testbed.Prepare(testbed.Scenario{
		Topology: "leaf-spine:leaves=2,spines=2,hosts=16,parallel=4",
		Workload: []string{"poisson:cdf=storage,load=0.4,duration=500us"},
		Fault:    []string{"down:link=leaf1-spine0.1+leaf1-spine0.2+leaf1-spine0.3"},
		LB:       []string{"ecmp", scheme.Name},
	}, scheme)
	if err != nil {
		return nil, err
	}
	var summaries []*testbed.Summary
	for _, run := range experiment.Runs {
		summary, err := run.Execute(ctx, testbed.Options{})
		if err != nil {
			return nil, err
		}
		summaries = append(summaries, summary)
	}
	return summaries, nil
}

func main() {
	log.SetFlags(0)
	program := flag.String("program", "examples/controller/wcmp.p4", "the scheme's P4, or p4c's JSON for it")
	flag.Parse()
	summaries, err := compare(context.Background(), *program)
	if err != nil {
		log.Fatal(err)
	}
	for _, s := range summaries {
		fmt.Printf("%s: %d of %d flows finished, slowdown mean %.2f, p99 %.2f\n", s.LB, s.Flows.Finished, s.Flows.Total, s.Slowdown.Mean, s.Slowdown.P99)
	}
}
