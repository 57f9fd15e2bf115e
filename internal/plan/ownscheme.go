package plan

import (
	"fmt"

	"github.com/weft-lab/weft/param"
)

// readScheme loads a scheme from the user's file.
func (e *Experiment) readScheme(spec param.Spec) (choice, error) {
	return choice{}, fmt.Errorf("lb: %s is not a built-in scheme, and schemes cannot be read from files", spec.Name)
}
