package topo_test

import (
	"fmt"

	"github.com/weft-lab/weft/topo"
	"github.com/weft-lab/weft/units"
)

// A dumbbell: two hosts on either side of a slow link.
func ExampleBuilder() {
	var b topo.Builder
	left, right := b.Switch("left"), b.Switch("right")
	b.Link(topo.Link{A: left, B: right, Rate: 25 * units.Gbps, Delay: 5 * units.Microsecond})
	for i, leaf := range []topo.NodeID{left, left, right, right} {
		b.Link(topo.Link{A: b.Host(fmt.Sprint("h", i)), B: leaf, Rate: 100 * units.Gbps, Delay: units.Microsecond})
	}
	t, err := b.Build()
	if err != nil {
		fmt.Println(err)
		return
	}
	for i, port := range t.Nodes[left].Ports {
		fmt.Println("port", i+1, t.LinkName(port.Link), t.Links[port.Link].Rate)
	}
	// Output:
	// port 1 h0-left 100Gbps
	// port 2 h1-left 100Gbps
	// port 3 left-right 25Gbps
}
