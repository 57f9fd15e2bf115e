package roce

import (
	"encoding/binary"
	"fmt"

	"github.com/google/gopacket"
	"github.com/google/gopacket/layers"
)

const (
	// EtherTypeMACControl is the EtherType of a PFC frame.
	EtherTypeMACControl = 0x8808
	// PFCLen is the length of a PFC frame without its FCS.
	PFCLen = 60
	// QuantumBytes is the unit of a pause: the time that this many bytes take on the link.
	QuantumBytes = 64

	pfcOpcode  = 0x0101
	pfcBodyLen = 20
)

// PFC is the body of a priority flow control frame (IEEE 802.1Qbb). Each priority n whose bit 1<<n is
// set in Enable pauses for Quanta[n], in place of any pause that is running; 0 resumes it.
type PFC struct {
	layers.BaseLayer
	Enable uint8
	Quanta [8]uint16
}

// LayerType returns LayerTypePFC.
func (h *PFC) LayerType() gopacket.LayerType { return LayerTypePFC }

// CanDecode returns LayerTypePFC.
func (h *PFC) CanDecode() gopacket.LayerClass { return LayerTypePFC }

// NextLayerType returns gopacket.LayerTypePayload.
func (h *PFC) NextLayerType() gopacket.LayerType { return gopacket.LayerTypePayload }

// DecodeFromBytes reads what follows the EtherType. The frame's padding is dropped.
func (h *PFC) DecodeFromBytes(data []byte, df gopacket.DecodeFeedback) (err error) {
	if h.BaseLayer, err = split("PFC", data, pfcBodyLen, df); err != nil {
		return err
	}
	if opcode := binary.BigEndian.Uint16(data); opcode != pfcOpcode {
		return fmt.Errorf("MAC control opcode %#04x is not PFC", opcode)
	}
	h.Payload = nil
	h.Enable, h.Quanta = readPFC(data)
	return nil
}

// SerializeTo puts the body before what b holds.
func (h *PFC) SerializeTo(b gopacket.SerializeBuffer, _ gopacket.SerializeOptions) error {
	data, err := b.PrependBytes(pfcBodyLen)
	if err != nil {
		return err
	}
	writePFC(data, h.Enable, h.Quanta)
	return nil
}

// AppendPFC appends a whole frame that pauses each priority in enable for the same time.
func AppendPFC(dst []byte, src [6]byte, enable uint8, quanta uint16) []byte {
	f := [PFCLen]byte{0x01, 0x80, 0xc2, 0x00, 0x00, 0x01}
	copy(f[6:], src[:])
	binary.BigEndian.PutUint16(f[12:], EtherTypeMACControl)
	var times [8]uint16
	for priority := range times {
		times[priority] = quanta * uint16(enable>>priority&1)
	}
	writePFC(f[14:], enable, times)
	return append(dst, f[:]...)
}

// ParsePFC reads a whole frame, and reports whether it is a PFC frame.
func ParsePFC(frame []byte) (enable uint8, quanta [8]uint16, ok bool) {
	if len(frame) < 14+pfcBodyLen || binary.BigEndian.Uint32(frame[12:]) != EtherTypeMACControl<<16|pfcOpcode {
		return 0, quanta, false
	}
	enable, quanta = readPFC(frame[14:])
	return enable, quanta, true
}

func readPFC(body []byte) (enable uint8, quanta [8]uint16) {
	for priority := range quanta {
		quanta[priority] = binary.BigEndian.Uint16(body[4+2*priority:])
	}
	return body[3], quanta
}

func writePFC(body []byte, enable uint8, quanta [8]uint16) {
	binary.BigEndian.PutUint32(body, pfcOpcode<<16|uint32(enable))
	for priority, q := range quanta {
		binary.BigEndian.PutUint16(body[4+2*priority:], q)
	}
}
