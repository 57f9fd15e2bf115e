package plan

import (
	"github.com/weft-lab/weft/internal/scenario"
	"github.com/weft-lab/weft/param"
)

// mininetDefaults fills in what a scenario for Mininet leaves out.
func mininetDefaults(s scenario.Scenario) scenario.Scenario { return s }

// useMininet sets the run's Target and buffer.
func (r *Run) useMininet(v *param.Values) {
	v.Refuse("target", "mininet is not available")
	r.useSim(v)
}

// mininetSettings lists the settings of that target, for the catalogue.
func mininetSettings() []param.Setting { return nil }
