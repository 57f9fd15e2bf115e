// Package conweave is the controller's half of ConWeave, whose other half is p4src/lb/conweave.p4.
//
// It shares the flow slots out among the leaves, scales the 16-bit time stamps to the timers, and chooses
// how packets are held.
package conweave

import (
	"maps"
	"math/bits"

	"github.com/weft-lab/weft/lb"
	"github.com/weft-lab/weft/p4rt"
	"github.com/weft-lab/weft/param"
	"github.com/weft-lab/weft/topo"
	"github.com/weft-lab/weft/units"
)

const (
	flowCells    = 1 << 16 // FLOW_CELLS in the P4
	defaultSlots = 4096
	halfStamp    = 1 << 15 // the largest difference that two stamps can show
)

// Controller lays ConWeave out for a fabric.
type Controller struct{}

// Plan implements lb.Controller.
func (Controller) Plan(f *lb.Fabric, params map[string]uint64, v *param.Values) (lb.Tables, error) {
	args := p4rt.Args{
		"slot_bits":     readSlotBits(f, v),
		"stamp_shift":   readStampShift(params["reply"]+params["inactive"], v),
		"first_digits":  uint64(f.Uplinks()),
		"second_digits": 0,
		"second_tier":   0,
	}
	if n := f.Candidates(2); n > 1 {
		args["second_digits"] = uint64(n)
	}
	readHolding(f, v, args)
	secondTier := maps.Clone(args)
	secondTier["second_tier"] = 1

	return func(sw topo.NodeID) []p4rt.Entity {
		layout := p4rt.Default{Table: "conweave.layout", Action: "conweave.set_layout", Args: args}
		if f.Topology.Nodes[sw].Tier == 2 {
			layout.Args = secondTier
		}
		return []p4rt.Entity{layout}
	}, nil
}

func readSlotBits(f *lb.Fabric, v *param.Values) uint64 {
	const key = "conweave.slots"
	most := flowCells >> bits.Len(uint(len(f.Topology.Leaves)-1))
	slots := v.Int(key, min(defaultSlots, most), "flows that each pair of leaves can track; others use ECMP",
		param.Between(1, float64(most)), param.Derived("4096, or fewer beyond 16 leaves"))
	if slots&(slots-1) != 0 {
		v.Refuse(key, "%d is not a power of two", slots)
	}
	return uint64(bits.TrailingZeros(uint(slots)))
}

// readStampShift scales the stamps so that they span the longest time between two packets that the
// destination compares. The default leaves a sixteenfold margin, for queueing and PFC.
func readStampShift(longest uint64, v *param.Values) uint64 {
	const key = "conweave.stamp_shift"
	least := bits.Len64(longest / halfStamp)
	shift := v.Int(key, least+4, "a time stamp counts 2^N ticks", param.Between(0, 32),
		param.Derived("stamps span 16 times reply + inactive"))
	if shift < least {
		v.Refuse(key, "with %d, stamps would wrap within conweave.reply + conweave.inactive: the least is %d", shift, least)
	}
	return uint64(shift)
}

func readHolding(f *lb.Fabric, v *param.Values, args p4rt.Args) {
	const key, queue, recirculate = "conweave.hold", "queue", "recirculate"
	hold := recirculate
	if f.Target.Managed {
		hold = queue
	}
	hold = v.Choice(key, hold, []string{queue, recirculate}, "how packets that overtook are held",
		param.Derived("queue where the target can pause one"))
	if hold == queue && !f.Target.Managed {
		v.Refuse(key, "the target %s has no queues that P4 can pause: use %s", f.Target.Name, recirculate)
	}
	args["recirculates"] = 0
	if hold == recirculate {
		args["recirculates"] = 1
	}
	limit := v.Int("conweave.hold_limit", 256, "packets that may recirculate for one host", param.Between(1, 1024), param.MootIf(hold == queue))
	args["hold_limit"] = uint64(limit)

	// A lap of a full loop takes a quarter of the time that the host's link would need for it.
	stall := v.Time("conweave.stall", units.Time(max(limit, 16))*slowestHostPacket(f)/2,
		"the wait for a recirculating packet, after which it counts as lost",
		param.Between(0, float64(units.Second)), param.Derived("two laps of a full loop"), param.MootIf(hold == queue))
	args["stall"] = f.Target.Ticks(stall)
}

// slowestHostPacket scales Fabric.Packet, which is for links between switches, to the slowest host.
func slowestHostPacket(f *lb.Fabric) units.Time {
	t := f.Topology
	var host, fabric units.Rate
	for _, l := range t.Links {
		slowest := &fabric
		if t.Nodes[l.A].IsHost() || t.Nodes[l.B].IsHost() {
			slowest = &host
		}
		if *slowest == 0 || l.Rate < *slowest {
			*slowest = l.Rate
		}
	}
	return max(f.Packet, units.Time(units.MulDiv(int64(f.Packet), int64(fabric), int64(host))))
}
