package plan

import "github.com/weft-lab/weft/param"

// planTelemetry adds the tables and recorders of INT, CSIG, Fast CNP and trimming.
func (r *Run) planTelemetry(v *param.Values) {
	if r.Job.NIC.Choice.Telemetry != "" {
		v.Refuse("telemetry", "the switches stamp none")
	}
}
