package roce

import (
	"encoding/binary"

	"github.com/google/gopacket"
	"github.com/google/gopacket/layers"
)

// RETH is the RDMA extended transport header: the remote memory that a message writes or reads.
type RETH struct {
	layers.BaseLayer
	Address uint64
	Key     uint32
	Length  uint32 // of the whole message
}

// LayerType returns LayerTypeRETH.
func (h *RETH) LayerType() gopacket.LayerType { return LayerTypeRETH }

// CanDecode returns LayerTypeRETH.
func (h *RETH) CanDecode() gopacket.LayerClass { return LayerTypeRETH }

// NextLayerType returns gopacket.LayerTypePayload.
func (h *RETH) NextLayerType() gopacket.LayerType { return gopacket.LayerTypePayload }

// DecodeFromBytes reads the header at the start of data.
func (h *RETH) DecodeFromBytes(data []byte, df gopacket.DecodeFeedback) (err error) {
	if h.BaseLayer, err = split("RETH", data, RETHLen, df); err != nil {
		return err
	}
	h.Address = binary.BigEndian.Uint64(data)
	h.Key, h.Length = binary.BigEndian.Uint32(data[8:]), binary.BigEndian.Uint32(data[12:])
	return nil
}

// SerializeTo puts the header before what b holds.
func (h *RETH) SerializeTo(b gopacket.SerializeBuffer, _ gopacket.SerializeOptions) error {
	data, err := b.PrependBytes(RETHLen)
	if err != nil {
		return err
	}
	binary.BigEndian.PutUint64(data, h.Address)
	binary.BigEndian.PutUint32(data[8:], h.Key)
	binary.BigEndian.PutUint32(data[12:], h.Length)
	return nil
}

// Syndromes of an AETH. All up to SyndromeAck acknowledge; the lower ones also limit receive credits.
const (
	SyndromeAck = 0x1f // the BTH has the last PSN accepted
	SyndromeNAK = 0x60 // a PSN sequence error: the BTH has the PSN expected next
)

// AETH is the acknowledge extended transport header.
type AETH struct {
	layers.BaseLayer
	Syndrome uint8
	MSN      uint32 // how many messages the responder has completed
}

// LayerType returns LayerTypeAETH.
func (h *AETH) LayerType() gopacket.LayerType { return LayerTypeAETH }

// CanDecode returns LayerTypeAETH.
func (h *AETH) CanDecode() gopacket.LayerClass { return LayerTypeAETH }

// NextLayerType returns gopacket.LayerTypePayload.
func (h *AETH) NextLayerType() gopacket.LayerType { return gopacket.LayerTypePayload }

// DecodeFromBytes reads the header at the start of data.
func (h *AETH) DecodeFromBytes(data []byte, df gopacket.DecodeFeedback) (err error) {
	if h.BaseLayer, err = split("AETH", data, AETHLen, df); err != nil {
		return err
	}
	h.Syndrome, h.MSN = data[0], binary.BigEndian.Uint32(data)&PSNMask
	return nil
}

// SerializeTo puts the header before what b holds.
func (h *AETH) SerializeTo(b gopacket.SerializeBuffer, _ gopacket.SerializeOptions) error {
	data, err := b.PrependBytes(AETHLen)
	if err != nil {
		return err
	}
	binary.BigEndian.PutUint32(data, uint32(h.Syndrome)<<24|h.MSN&PSNMask)
	return nil
}

// CNP is the body of a congestion notification packet: 16 reserved bytes.
// Its BTH has BECN set, and names the queue pair that is to slow down.
type CNP struct{ layers.BaseLayer }

// LayerType returns LayerTypeCNP.
func (h *CNP) LayerType() gopacket.LayerType { return LayerTypeCNP }

// CanDecode returns LayerTypeCNP.
func (h *CNP) CanDecode() gopacket.LayerClass { return LayerTypeCNP }

// NextLayerType returns gopacket.LayerTypePayload.
func (h *CNP) NextLayerType() gopacket.LayerType { return gopacket.LayerTypePayload }

// DecodeFromBytes reads the body at the start of data.
func (h *CNP) DecodeFromBytes(data []byte, df gopacket.DecodeFeedback) (err error) {
	h.BaseLayer, err = split("CNP", data, CNPLen, df)
	return err
}

// SerializeTo puts the body before what b holds.
func (h *CNP) SerializeTo(b gopacket.SerializeBuffer, _ gopacket.SerializeOptions) error {
	data, err := b.PrependBytes(CNPLen)
	clear(data)
	return err
}
