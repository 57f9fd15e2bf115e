package roce

import (
	"encoding/binary"
	"fmt"

	"github.com/google/gopacket"
	"github.com/google/gopacket/layers"
)

// An Opcode says what a packet does, and so which header follows the BTH.
type Opcode uint8

// The opcodes of the reliable connection service, and the congestion notification.
const (
	OpSendFirst Opcode = iota
	OpSendMiddle
	OpSendLast
	OpSendLastImm
	OpSendOnly
	OpSendOnlyImm
	OpWriteFirst
	OpWriteMiddle
	OpWriteLast
	OpWriteLastImm
	OpWriteOnly
	OpWriteOnlyImm
	OpReadRequest
	OpReadFirst
	OpReadMiddle
	OpReadLast
	OpReadOnly
	OpAck
	OpCNP Opcode = 0x81
)

var opcodeNames = [...]string{
	"SEND FIRST", "SEND MIDDLE", "SEND LAST", "SEND LAST IMM", "SEND ONLY", "SEND ONLY IMM",
	"WRITE FIRST", "WRITE MIDDLE", "WRITE LAST", "WRITE LAST IMM", "WRITE ONLY", "WRITE ONLY IMM",
	"READ REQUEST", "READ FIRST", "READ MIDDLE", "READ LAST", "READ ONLY", "ACK",
}

func (o Opcode) String() string {
	switch {
	case o == OpCNP:
		return "CNP"
	case int(o) < len(opcodeNames):
		return opcodeNames[o]
	}
	return fmt.Sprintf("opcode %#02x", uint8(o))
}

// BTH is the base transport header, with the padding and the ICRC that end its packet.
// Its payload leaves both out. Immediate data is the first four bytes of the innermost payload.
type BTH struct {
	layers.BaseLayer
	Opcode             Opcode
	Solicited, Migrate bool
	Pad                uint8 // bytes after the payload; set by FixLengths
	Version            uint8
	PKey               uint16
	FECN, BECN         bool
	DestQP             uint32
	AckReq             bool
	PSN                uint32
	ICRC               uint32
}

// LayerType returns LayerTypeBTH.
func (h *BTH) LayerType() gopacket.LayerType { return LayerTypeBTH }

// CanDecode returns LayerTypeBTH.
func (h *BTH) CanDecode() gopacket.LayerClass { return LayerTypeBTH }

// NextLayerType returns the layer that the opcode calls for.
func (h *BTH) NextLayerType() gopacket.LayerType {
	switch h.Opcode {
	case OpWriteFirst, OpWriteOnly, OpWriteOnlyImm, OpReadRequest:
		return LayerTypeRETH
	case OpReadFirst, OpReadLast, OpReadOnly, OpAck:
		return LayerTypeAETH
	case OpCNP:
		return LayerTypeCNP
	}
	return gopacket.LayerTypePayload
}

// DecodeFromBytes reads a whole UDP payload.
func (h *BTH) DecodeFromBytes(data []byte, df gopacket.DecodeFeedback) error {
	if _, err := split("BTH", data, BTHLen, df); err != nil {
		return err
	}
	pad := data[1] >> 4 & 3
	if _, err := split("BTH with its padding and ICRC", data, BTHLen+int(pad)+ICRCLen, df); err != nil {
		return err
	}
	end := len(data) - ICRCLen
	*h = BTH{
		BaseLayer: layers.BaseLayer{Contents: data[:BTHLen], Payload: data[BTHLen : end-int(pad)]},
		Opcode:    Opcode(data[0]),
		Solicited: data[1]&0x80 != 0,
		Migrate:   data[1]&0x40 != 0,
		Pad:       pad,
		Version:   data[1] & 15,
		PKey:      binary.BigEndian.Uint16(data[2:]),
		FECN:      data[4]&0x80 != 0,
		BECN:      data[4]&0x40 != 0,
		DestQP:    binary.BigEndian.Uint32(data[4:]) & PSNMask,
		AckReq:    data[8]&0x80 != 0,
		PSN:       binary.BigEndian.Uint32(data[8:]) & PSNMask,
		ICRC:      binary.LittleEndian.Uint32(data[end:]),
	}
	return nil
}

// SerializeTo puts the header before what b holds, and the padding and h.ICRC after it.
func (h *BTH) SerializeTo(b gopacket.SerializeBuffer, opts gopacket.SerializeOptions) error {
	if opts.FixLengths {
		h.Pad = uint8(-len(b.Bytes()) & 3)
	}
	pad := h.Pad & 3
	trailer, err := b.AppendBytes(int(pad) + ICRCLen)
	if err != nil {
		return err
	}
	clear(trailer)
	binary.LittleEndian.PutUint32(trailer[pad:], h.ICRC)
	data, err := b.PrependBytes(BTHLen)
	if err != nil {
		return err
	}
	data[0] = byte(h.Opcode)
	data[1] = flag(h.Solicited, 0x80) | flag(h.Migrate, 0x40) | pad<<4 | h.Version&15
	binary.BigEndian.PutUint16(data[2:], h.PKey)
	binary.BigEndian.PutUint32(data[4:], h.DestQP)
	binary.BigEndian.PutUint32(data[8:], h.PSN)
	data[4], data[8] = flag(h.FECN, 0x80)|flag(h.BECN, 0x40), flag(h.AckReq, 0x80)
	return nil
}

func flag(set bool, bit byte) byte {
	if set {
		return bit
	}
	return 0
}
