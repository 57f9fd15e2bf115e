package plan

import (
	"github.com/weft-lab/weft/p4rt"
	"github.com/weft-lab/weft/param"
	"github.com/weft-lab/weft/topo"
	"github.com/weft-lab/weft/units"
)

// planTelemetry adds the tables and recorders of INT, CSIG, Fast CNP and trimming.
func (r *Run) planTelemetry(v *param.Values) {
	if r.Job.NIC.Choice.Telemetry != "" {
		v.Refuse("telemetry", "the switches stamp none")
	}
	if !v.Bool("trim.enabled", false, "whether a data packet that finds its queue full is cut to its headers, rather than dropped") {
		return
	}
	args := p4rt.Args{"trims": 1, "limits": 0, "limit": 0}
	if target := r.Fabric.Target; !target.Managed {
		args["limits"], args["limit"] = 1, target.Depth(r.queueLimit(v))
	}
	r.Controller.Tables = append(r.Controller.Tables, func(topo.NodeID) []p4rt.Entity {
		return []p4rt.Entity{
			p4rt.Default{Table: "weft.ingress.modes", Action: "weft.ingress.set_modes", Args: args},
			p4rt.Default{Table: "weft.egress.modes", Action: "weft.egress.set_modes", Args: args},
		}
	})
}

// queueLimit returns the most that the target lets one queue hold.
func (r *Run) queueLimit(v *param.Values) units.Size {
	for _, s := range v.Settings() {
		if limit, err := units.ParseSize(s.Value); s.Key == "buffer.queue_limit" && err == nil && limit > 0 {
			return limit
		}
	}
	return r.buffer.Pool
}
