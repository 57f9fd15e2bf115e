// Package md reads and writes In-band Network Telemetry in its embed-data mode (INT-MD 2.1) over UDP.
//
//	IPv4 | UDP to the INT port | shim 4 | MD header 12 | hop N ... hop 1 | the original UDP payload
//
// The first switch saves the destination port in the shim and inserts a header that says what to record.
// Each switch pushes a hop on the front of the stack. The sink removes all of it, which restores every
// byte that RoCEv2's ICRC covers.
//
// INT has no assigned port, so tell gopacket which is in use:
//
//	layers.RegisterUDPPortLayerType(md.DefaultPort, md.LayerType)
package md

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/google/gopacket"
	"github.com/google/gopacket/layers"
)

const (
	// DefaultPort is the UDP destination port that marks a packet with INT, unless another is set.
	DefaultPort = 5000
	// FixedLen is the length of the shim and the MD header together.
	FixedLen = 16
	// MaxLen is the most that the shim's length field can describe.
	MaxLen = 4 + 4*255

	shimTypeMD  = 1
	nextUDPPort = 1 // the shim holds the original destination port
	version     = 2
)

// LayerType is the type of an INT layer.
var LayerType = gopacket.RegisterLayerType(4800, gopacket.LayerTypeMetadata{Name: "INT-MD", Decoder: gopacket.DecodeFunc(decode)})

// INT is the shim, the MD header and the stack of hops.
type INT struct {
	layers.BaseLayer
	OriginalPort uint16
	Discard      bool // the sink drops the packet after reporting it
	HopsExceeded bool // a switch added nothing because RemainingHops was 0
	MTUExceeded  bool // a switch added nothing because the packet would have been too long
	// HopWords is the number of 4-byte words that each switch adds. FixLengths sets it.
	HopWords      uint8
	RemainingHops uint8
	Layout
	DomainFlags uint16
	// Hops is the stack in the order of the path, which is the reverse of the order on the wire.
	Hops []Hop
}

// LayerType returns LayerType.
func (h *INT) LayerType() gopacket.LayerType { return LayerType }

// CanDecode returns LayerType.
func (h *INT) CanDecode() gopacket.LayerClass { return LayerType }

// NextLayerType returns the layer that gopacket knows for the original port.
func (h *INT) NextLayerType() gopacket.LayerType { return layers.UDPPort(h.OriginalPort).LayerType() }

func decode(data []byte, p gopacket.PacketBuilder) error {
	h := new(INT)
	if err := h.DecodeFromBytes(data, p); err != nil {
		return err
	}
	p.AddLayer(h)
	return p.NextDecoder(h.NextLayerType())
}

// Shim reads the shim at the start of a UDP payload. It returns the number of bytes that INT takes up
// and the original destination port, or false if data does not start with all of those bytes.
func Shim(data []byte) (length int, originalPort uint16, ok bool) {
	if len(data) < FixedLen || !isShim(data) {
		return 0, 0, false
	}
	length = 4 + 4*int(data[1])
	return length, binary.BigEndian.Uint16(data[2:]), FixedLen <= length && length <= len(data)
}

func isShim(data []byte) bool { return data[0]>>2 == shimTypeMD<<2|nextUDPPort }

// DecodeFromBytes reads a UDP payload. It reuses the memory of h.Hops.
func (h *INT) DecodeFromBytes(data []byte, df gopacket.DecodeFeedback) error {
	length, port, ok := Shim(data)
	switch {
	case len(data) < max(FixedLen, length):
		df.SetTruncated()
		return fmt.Errorf("INT needs %d bytes, and %d are left", max(FixedLen, length), len(data))
	case !ok:
		return fmt.Errorf("%x is not the shim of INT-MD with a saved UDP port", data[:4])
	case data[4]>>4 != version:
		return fmt.Errorf("INT version %d is not %d", data[4]>>4, version)
	}
	*h = INT{
		BaseLayer:     layers.BaseLayer{Contents: data[:length], Payload: data[length:]},
		OriginalPort:  port,
		Discard:       data[4]&8 != 0,
		HopsExceeded:  data[4]&4 != 0,
		MTUExceeded:   data[4]&2 != 0,
		HopWords:      data[6] & 31,
		RemainingHops: data[7],
		Layout: Layout{
			Instructions:       Instructions(binary.BigEndian.Uint16(data[8:])),
			Domain:             binary.BigEndian.Uint16(data[10:]),
			DomainInstructions: DomainInstructions(binary.BigEndian.Uint16(data[12:])),
		},
		DomainFlags: binary.BigEndian.Uint16(data[14:]),
		Hops:        h.Hops[:0],
	}
	stack, size := data[FixedLen:length], 4*int(h.HopWords)
	if len(stack) == 0 {
		return nil
	}
	if size == 0 || len(stack)%size != 0 {
		return fmt.Errorf("an INT stack of %d bytes is not a whole number of %d-byte hops", len(stack), size)
	}
	for end := len(stack); end > 0; end -= size {
		h.Hops = append(h.Hops, Hop{})
		if err := h.ReadHop(&h.Hops[len(h.Hops)-1], stack[end-size:end]); err != nil {
			return err
		}
	}
	return nil
}

// AppendBinary appends the shim, the header and the stack to dst.
// Each hop takes HopWords words; those that the layout does not account for are all ones.
func (h *INT) AppendBinary(dst []byte) ([]byte, error) {
	words := 3 + len(h.Hops)*int(h.HopWords)
	switch {
	case h.HopWords > 31 || words > 255:
		return dst, fmt.Errorf("%d hops of %d words do not fit in an INT header", len(h.Hops), h.HopWords)
	case len(h.Hops) > 0 && int(h.HopWords) < h.Words():
		return dst, errors.New("HopWords is less than the instructions need")
	}
	flags := byte(version << 4)
	for i, set := range [...]bool{h.MTUExceeded, h.HopsExceeded, h.Discard} {
		if set {
			flags |= 2 << i
		}
	}
	dst = binary.BigEndian.AppendUint16(append(dst, shimTypeMD<<4|nextUDPPort<<2, byte(words)), h.OriginalPort)
	dst = append(dst, flags, 0, h.HopWords, h.RemainingHops)
	for _, field := range [...]uint16{uint16(h.Instructions), h.Domain, uint16(h.DomainInstructions), h.DomainFlags} {
		dst = binary.BigEndian.AppendUint16(dst, field)
	}
	for _, hop := range slices.Backward(h.Hops) {
		dst = h.appendHop(dst, &hop, int(h.HopWords)-h.Words())
	}
	return dst, nil
}

// SerializeTo puts the shim, the header and the stack before what b holds.
func (h *INT) SerializeTo(b gopacket.SerializeBuffer, opts gopacket.SerializeOptions) error {
	if opts.FixLengths {
		h.HopWords = uint8(h.Words())
	}
	encoded, err := h.AppendBinary(nil)
	if err != nil {
		return err
	}
	data, err := b.PrependBytes(len(encoded))
	copy(data, encoded)
	return err
}
