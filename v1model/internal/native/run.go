package native

import (
	"unsafe"

	"github.com/weft-lab/weft/v1model/internal/ir"
)

// Run is ir.Func.Run, without the checks.
func (c *Code) Run(m *ir.Machine, packet []byte, state []uint64) uint64 {
	result, resume := c.Start(unsafe.SliceData(m.Memory), unsafe.SliceData(packet), unsafe.SliceData(state))
	return c.Finish(m, unsafe.SliceData(packet), unsafe.SliceData(state), result, resume)
}
