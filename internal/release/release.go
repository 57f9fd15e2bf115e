// Package release says which build of Weft this is.
package release

import "runtime/debug"

const module = "github.com/weft-lab/weft"

// stamped is set by the linker, for a release that is built outside a git checkout.
var stamped string

// Version returns the version that the Go toolchain recorded: a tag, or a date and a commit. It is "devel" if there is none.
func Version() string {
	if stamped != "" {
		return stamped
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, m := range append([]*debug.Module{&info.Main}, info.Deps...) {
			if m.Path == module && m.Version != "" && m.Version != "(devel)" {
				return m.Version
			}
		}
	}
	return "devel"
}
