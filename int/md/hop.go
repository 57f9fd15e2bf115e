package md

import (
	"encoding/binary"
	"fmt"
	"math/bits"
)

// Instructions is the bitmap of what each switch records, highest bit first.
type Instructions uint16

// The instructions of INT 2.1. Each takes one word, except the timestamps and Interfaces, which take two.
const (
	NodeID Instructions = 0x8000 >> iota
	Ports
	HopLatency
	Queue
	IngressTime
	EgressTime
	Interfaces
	Utilisation
	Buffer
	// Checksum is a complement that keeps the UDP checksum right. It follows the domain's words.
	Checksum Instructions = 1

	twoWords Instructions = IngressTime | EgressTime | Interfaces
	reserved Instructions = 0x007e // a word each, with no meaning yet
)

// WeftDomain is the INT domain whose instructions add what HPCC needs and INT lacks.
const WeftDomain = 1

// DomainInstructions is the bitmap of what each switch records for a domain.
type DomainInstructions uint16

// The instructions of WeftDomain, one word each.
const (
	TxBytes DomainInstructions = 0x8000 >> iota
	LinkRate
)

// A Layout says which fields a hop holds.
type Layout struct {
	Instructions       Instructions
	Domain             uint16
	DomainInstructions DomainInstructions
}

// HPCC returns the layout that switches stamp for HPCC: eight words a hop.
func HPCC() Layout {
	return Layout{NodeID | Ports | HopLatency | Queue | EgressTime, WeftDomain, TxBytes | LinkRate}
}

// Covers reports whether l records everything that other does.
func (l Layout) Covers(other Layout) bool {
	return other.Instructions&^l.Instructions == 0 && other.ours()&^l.ours() == 0
}

// Words returns the length of a hop in 4-byte words, leaving out those of an unknown domain.
func (l Layout) Words() int {
	return bits.OnesCount16(uint16(l.Instructions)) + bits.OnesCount16(uint16(l.Instructions&twoWords)) +
		bits.OnesCount16(uint16(l.ours()))
}

func (l Layout) ours() DomainInstructions {
	if l.Domain != WeftDomain {
		return 0
	}
	return l.DomainInstructions & (TxBytes | LinkRate)
}

// A Hop is what one switch recorded. A field that was not asked for is zero, and one that the switch
// could not supply is all ones. INT leaves units open; those given here are Weft's.
type Hop struct {
	Node                      uint32
	InPort, OutPort           uint16
	Latency                   uint32 // ns
	QueueID                   uint8
	QueueBytes                uint32 // 24 bits
	IngressTime, EgressTime   uint64 // ns
	InInterface, OutInterface uint32
	Utilisation               uint32
	BufferID                  uint8
	BufferBytes               uint32 // 24 bits
	TxBytes                   uint32 // sent by the egress port so far; wraps
	LinkMbps                  uint32
	Checksum                  uint32
}

// ReadHop fills in hop from data, which is exactly one hop.
func (l Layout) ReadHop(hop *Hop, data []byte) error {
	if len(data) < 4*l.Words() {
		return fmt.Errorf("INT instructions need %d bytes a hop, and a hop has %d", 4*l.Words(), len(data))
	}
	at := 0
	word := func(present bool) uint32 {
		if !present {
			return 0
		}
		at += 4
		return binary.BigEndian.Uint32(data[at-4:])
	}
	i := l.Instructions
	hop.Node = word(i&NodeID != 0)
	ports := word(i&Ports != 0)
	hop.InPort, hop.OutPort = uint16(ports>>16), uint16(ports)
	hop.Latency = word(i&HopLatency != 0)
	queue := word(i&Queue != 0)
	hop.QueueID, hop.QueueBytes = uint8(queue>>24), queue&0xffffff
	hop.IngressTime = uint64(word(i&IngressTime != 0))<<32 | uint64(word(i&IngressTime != 0))
	hop.EgressTime = uint64(word(i&EgressTime != 0))<<32 | uint64(word(i&EgressTime != 0))
	hop.InInterface, hop.OutInterface = word(i&Interfaces != 0), word(i&Interfaces != 0)
	hop.Utilisation = word(i&Utilisation != 0)
	buffer := word(i&Buffer != 0)
	hop.BufferID, hop.BufferBytes = uint8(buffer>>24), buffer&0xffffff
	at += 4 * bits.OnesCount16(uint16(i&reserved))
	hop.TxBytes, hop.LinkMbps = word(l.ours()&TxBytes != 0), word(l.ours()&LinkRate != 0)
	at = len(data) - 4
	hop.Checksum = word(i&Checksum != 0)
	return nil
}

// AppendHop appends the fields of hop that the layout holds.
func (l Layout) AppendHop(dst []byte, hop *Hop) []byte { return l.appendHop(dst, hop, 0) }

func (l Layout) appendHop(dst []byte, hop *Hop, unknownWords int) []byte {
	put := func(present bool, words ...uint32) {
		for _, w := range words {
			if present {
				dst = binary.BigEndian.AppendUint32(dst, w)
			}
		}
	}
	const unavailable = 1<<32 - 1
	i := l.Instructions
	put(i&NodeID != 0, hop.Node)
	put(i&Ports != 0, uint32(hop.InPort)<<16|uint32(hop.OutPort))
	put(i&HopLatency != 0, hop.Latency)
	put(i&Queue != 0, uint32(hop.QueueID)<<24|min(hop.QueueBytes, 0xffffff))
	put(i&IngressTime != 0, uint32(hop.IngressTime>>32), uint32(hop.IngressTime))
	put(i&EgressTime != 0, uint32(hop.EgressTime>>32), uint32(hop.EgressTime))
	put(i&Interfaces != 0, hop.InInterface, hop.OutInterface)
	put(i&Utilisation != 0, hop.Utilisation)
	put(i&Buffer != 0, uint32(hop.BufferID)<<24|min(hop.BufferBytes, 0xffffff))
	for range bits.OnesCount16(uint16(i & reserved)) {
		put(true, unavailable)
	}
	put(l.ours()&TxBytes != 0, hop.TxBytes)
	put(l.ours()&LinkRate != 0, hop.LinkMbps)
	for range unknownWords {
		put(true, unavailable)
	}
	put(i&Checksum != 0, hop.Checksum)
	return dst
}
