package plan

import (
	"github.com/weft-lab/weft/internal/results"
	"github.com/weft-lab/weft/param"
)

// planRecorders adds the recorders that every run has.
func (r *Run) planRecorders(v *param.Values) {
	r.Recorders = append(r.Recorders, results.ReadImbalance(v, r.Fabric.RTT, r.Scenario.Warmup))
}
