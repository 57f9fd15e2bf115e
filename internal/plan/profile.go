package plan

import (
	"maps"

	"github.com/weft-lab/weft/roce/nic"
	"github.com/weft-lab/weft/units"
)

const ns3Profile = "conweave-ns3"

// ns3Settings returns the defaults under which Weft behaves as conweave-ns3 does with the settings that its
// run.py writes for a leaf-spine. Each is that simulator's own constant.
func ns3Settings() map[string]string {
	settings := map[string]string{
		"link.whole_ns": "true", "link.free_headers": "true",
		"buffer.size": "9MiB", "pfc.headroom_slack": "2096B", "pfc.reserve": "2096B",
		"pfc.alpha": "1/16", "pfc.resume_offset": "1B", "pfc.lapse": "5us",
		"ecn.kmin": "100KB", "ecn.kmax": "400KB", "ecn.pmax": "0.2",
		"letflow.gap": "100us", "drill.memory": "host",
		"conga.gap": "100us", "conga.age": "500us", "conga.load_period": "50us", "conga.load_gain": "0.2",
		"conga.scored": "4", "conga.acks": "false",
		"conweave.path_busy": "16us", "conweave.inactive": "300us", "conweave.resume_extra": "16us", "conweave.resume_default": "200us",
	}
	maps.Copy(settings, nic.NS3Settings())
	return settings
}

// ns3Ideal is the time by which conweave-ns3 divides a flow's FCT, on a path of these links. It counts in whole
// nanoseconds, and is no lower bound: a flow alone beats it by about 1%.
func ns3Ideal(path []stage, size units.Size) units.Time {
	const payload, overhead = 1000, 48
	whole := func(t units.Time) units.Time { return t - t%units.Nanosecond }
	var base units.Time
	slowest := path[0].rate
	for _, link := range path {
		base += 2*link.delay + whole(link.rate.Time(payload))
		slowest = min(slowest, link.rate)
	}
	return base + whole(slowest.Time(size+overhead*((size+payload-1)/payload)))
}
