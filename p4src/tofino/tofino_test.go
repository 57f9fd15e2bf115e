// Package tofino_test checks Weft's programs for the Tofino Native Architecture.
//
// WEFT_TOFINO_P4C names a p4c with the Tofino back end. With -update, what that makes of the programs replaces
// testdata, against which the controller is tested on every machine.
package tofino_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/weft-lab/weft/internal/testenv"
)

var programs = []string{"ecmp", "letflow"}

// tnaInclude returns the folder of tna.p4, in the installation or the source tree that p4test belongs to.
func tnaInclude(t *testing.T, p4test string) string {
	dir, err := filepath.EvalSymlinks(p4test)
	for ; err == nil && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		for _, place := range []string{"share/p4c/p4include", "backends/tofino/bf-p4c/p4include"} {
			if _, err := os.Stat(filepath.Join(dir, place, "tna.p4")); err == nil {
				return filepath.Join(dir, place)
			}
		}
	}
	testenv.Lacks(t, "tna", "tna.p4 is not installed with p4test")
	return ""
}

func TestTypeCheck(t *testing.T) {
	p4test := testenv.Tool(t, "p4c", "p4test")
	include := tnaInclude(t, p4test)
	for _, name := range programs {
		out, err := exec.Command(p4test, "-D__TARGET_TOFINO__=1", "-I", include, name+".p4").CombinedOutput()
		if err != nil || len(out) > 0 {
			t.Errorf("%s: %v\n%s", name, err, out)
		}
	}
}
