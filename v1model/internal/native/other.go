//go:build !amd64 || !unix

package native

import "github.com/weft-lab/weft/v1model/internal/ir"

// Code is a compiled function. There are none on this platform.
type Code struct{ f *ir.Func }

// Compile returns nil, so that the function is interpreted.
func Compile(*ir.Func) *Code { return nil }

// Run interprets the function.
func (c *Code) Run(m *ir.Machine, packet []byte, state []uint64) uint64 {
	return c.f.Run(m, packet, ir.Bytes(state))
}
