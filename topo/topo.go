// Package topo describes a network as plain data, and builds one from a generator or a file.
package topo

import "github.com/weft-lab/weft/units"

// A NodeID is an index into Topology.Nodes.
type NodeID int32

// A Node is a host or a switch.
type Node struct {
	// Name is "h0", "leaf0" or "spine0" in a generated topology. A node from a file keeps its id, as "128".
	Name string
	// Tier is 0 for a host, 1 for a leaf (a switch with hosts), and otherwise the distance to the nearest host.
	Tier int
	// Ports lists the node's links. Port number n is Ports[n-1]: there is no port 0. They are sorted by
	// the peer's tier and then its id, so a switch's hosts come first and its uplinks are consecutive.
	Ports []Port
}

// IsHost reports whether the node is a host.
func (n *Node) IsHost() bool { return n.Tier == 0 }

// A Port is one end of a link.
type Port struct {
	Link     int // index into Topology.Links
	Peer     NodeID
	PeerPort int // the port number at Peer
}

// A Link joins two nodes, alike in both directions.
type Link struct {
	A, B  NodeID
	Rate  units.Rate
	Delay units.Time // one way; above zero
	Loss  float64    // the probability that a frame is lost
}

// A Topology is a connected network. Treat it as read-only.
type Topology struct {
	Nodes []Node
	Links []Link
	// Hosts, Switches and Leaves list those nodes by rising id. A leaf's number is its index in Leaves.
	Hosts, Switches, Leaves []NodeID
}
