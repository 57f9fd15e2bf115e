package collector

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"github.com/google/gopacket"
	"github.com/google/gopacket/layers"
	"github.com/google/gopacket/pcapgo"
)

// ErrCutShort says that a capture ends in the middle of a frame. What came before has been taken in.
var ErrCutShort = errors.New("the capture ends in the middle of a frame")

// maxFrame is the most that capture tools keep of a frame.
const maxFrame = 256 << 10

// linkHeaders gives the bytes before the IP header, for the kinds of capture but Ethernet.
// pcapgo keeps only the low byte of a link type, so the second form of Linux's "any" device, 276, comes as 20.
var linkHeaders = map[layers.LinkType]int{
	layers.LinkTypeRaw: 0, layers.LinkTypeIPv4: 0, layers.LinkTypeIPv6: 0,
	layers.LinkTypeNull: 4, layers.LinkTypeLoop: 4, layers.LinkTypeLinuxSLL: 16, 276 & 0xff: 20,
}

type capture interface {
	gopacket.ZeroCopyPacketDataSource
	LinkType() layers.LinkType
}

func openCapture(r io.Reader) (capture, error) {
	buffered := bufio.NewReader(r)
	if magic, _ := buffered.Peek(4); string(magic) == "\n\r\r\n" {
		return pcapgo.NewNgReader(&checkedBlocks{r: buffered}, pcapgo.NgReaderOptions{WantMixedLinkType: true})
	}
	file, err := pcapgo.NewReader(buffered)
	if err == nil {
		file.SetSnaplen(maxFrame)
	}
	return file, err
}

// ReadCapture takes in the reports of a capture in pcap or pcapng format, until it ends or ctx does.
func (c *Collector) ReadCapture(ctx context.Context, r io.Reader) (err error) {
	frames := 0
	defer func() {
		// pcapgo can panic at a damaged option.
		if p := recover(); p != nil {
			err = fmt.Errorf("frame %d: the capture is damaged (%v)", frames+1, p)
		}
	}()
	file, err := openCapture(r)
	if err != nil {
		return fmt.Errorf("it is not a capture in pcap or pcapng format (%w)", err)
	}
	for ; ctx.Err() == nil; frames++ {
		data, info, err := file.ZeroCopyReadPacketData()
		switch {
		case errors.Is(err, io.EOF) && info.CaptureLength == 0:
			return nil
		case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
			return fmt.Errorf("frame %d: %w", frames+1, ErrCutShort)
		case err != nil:
			return fmt.Errorf("frame %d: %w", frames+1, err)
		}
		link := file.LinkType()
		if len(info.AncillaryData) > 0 {
			link, _ = info.AncillaryData[0].(layers.LinkType)
		}
		if skip, ok := linkHeaders[link]; ok {
			c.addIP(info.Timestamp.UnixNano(), data[min(skip, len(data)):])
		} else if link == layers.LinkTypeEthernet {
			c.AddFrame(info.Timestamp.UnixNano(), data)
		} else {
			return fmt.Errorf("frame %d: its link type is %v, and only Ethernet, IP and loopback are read", frames+1, link)
		}
	}
	return ctx.Err()
}

// Serve takes in the datagrams that reach conn until ctx ends, and gives them the time of day.
// It flushes the tables every second, so that they can be watched.
func (c *Collector) Serve(ctx context.Context, conn net.PacketConn) error {
	defer context.AfterFunc(ctx, func() { _ = conn.SetReadDeadline(time.Now()) })()
	buffer := make([]byte, 1<<16)
	for {
		if _, err := c.Flush(); err != nil {
			return err
		}
		// In this order, a deadline that the end of ctx has set cannot be overwritten unnoticed.
		if err := conn.SetReadDeadline(time.Now().Add(time.Second)); err != nil || ctx.Err() != nil {
			return err //nolint:nilerr // the end of ctx is the usual way to stop
		}
		n, _, err := conn.ReadFrom(buffer)
		for ; err == nil; n, _, err = conn.ReadFrom(buffer) {
			c.Add(time.Now().UnixNano(), buffer[:n])
		}
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			return err
		}
	}
}
