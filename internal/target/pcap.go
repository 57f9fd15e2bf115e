package target

import (
	"bufio"
	"cmp"
	"io"
	"time"

	"github.com/google/gopacket"
	"github.com/google/gopacket/layers"
	"github.com/google/gopacket/pcapgo"

	"github.com/weft-lab/weft/frame"
	"github.com/weft-lab/weft/units"
)

// A Capture writes frames in pcap format, stamped to the nanosecond with the scenario's time.
type Capture struct {
	buffer *bufio.Writer
	pcap   *pcapgo.Writer
	bytes  []byte
	err    error
}

// NewCapture starts a capture.
func NewCapture(w io.Writer) *Capture {
	c := &Capture{buffer: bufio.NewWriterSize(w, 1<<16)}
	c.pcap = pcapgo.NewWriterNanos(c.buffer)
	c.err = c.pcap.WriteFileHeader(1<<16, layers.LinkTypeEthernet)
	return c
}

// Add writes a frame, whole, and leaves it as it is.
func (c *Capture) Add(at units.Time, f *frame.Frame) {
	if c.err == nil {
		c.bytes = f.AppendTo(c.bytes[:0])
		info := gopacket.CaptureInfo{Timestamp: time.Unix(0, int64(at/units.Nanosecond)), CaptureLength: len(c.bytes), Length: len(c.bytes)}
		c.err = c.pcap.WritePacket(info, c.bytes)
	}
}

// Flush ends the capture, and returns its first error.
func (c *Capture) Flush() error { return cmp.Or(c.err, c.buffer.Flush()) }
