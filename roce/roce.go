// Package roce reads and writes RoCEv2, which is InfiniBand's transport inside UDP, and the pause
// frames that make Ethernet lossless for it.
//
//	Ethernet 14 | IPv4 20 | UDP 8 | BTH 12 | RETH 16 or AETH 4, by opcode | payload | pad 0-3 | ICRC 4
//
// Importing the package teaches gopacket UDP port 4791 and the MAC control EtherType:
//
//	packet := gopacket.NewPacket(data, layers.LayerTypeEthernet, gopacket.Default)
//	if bth, ok := packet.Layer(roce.LayerTypeBTH).(*roce.BTH); ok {
//		fmt.Println(bth.Opcode, bth.DestQP, bth.PSN, roce.Valid(data[14:]))
//	}
//
// The ICRC covers the IP and UDP headers, which gopacket serialises after the layers inside them.
// So serialise a packet first and then call Seal; without that, BTH.ICRC is sent as it stands.
// Only IPv4 without options is supported.
package roce

import (
	"fmt"

	"github.com/google/gopacket"
	"github.com/google/gopacket/layers"
)

// Port is the UDP destination port of RoCEv2, in both directions. The source port is only entropy.
const Port = 4791

// Lengths of the headers and the trailer, in bytes.
const (
	BTHLen  = 12
	RETHLen = 16
	AETHLen = 4
	CNPLen  = 16
	ICRCLen = 4
)

// The layers of this package.
var (
	LayerTypeBTH  = register[BTH](Port, "BTH")
	LayerTypeRETH = register[RETH](Port+1, "RETH")
	LayerTypeAETH = register[AETH](Port+2, "AETH")
	LayerTypeCNP  = register[CNP](Port+3, "CNP")
	LayerTypePFC  = register[PFC](Port+4, "PFC")
)

func init() {
	layers.RegisterUDPPortLayerType(Port, LayerTypeBTH)
	layers.EthernetTypeMetadata[EtherTypeMACControl] = layers.EnumMetadata{
		DecodeWith: LayerTypePFC, Name: "MACControl", LayerType: LayerTypePFC,
	}
}

func register[T any](number int, name string) gopacket.LayerType {
	decode := func(data []byte, p gopacket.PacketBuilder) error {
		// Asserted, since a constraint would make each layer's type depend on itself at initialisation.
		layer := any(new(T)).(interface {
			gopacket.Layer
			gopacket.DecodingLayer
		})
		if err := layer.DecodeFromBytes(data, p); err != nil {
			return err
		}
		p.AddLayer(layer)
		return p.NextDecoder(layer.NextLayerType())
	}
	return gopacket.RegisterLayerType(number, gopacket.LayerTypeMetadata{Name: name, Decoder: gopacket.DecodeFunc(decode)})
}

// split returns the first n bytes of data as a layer's contents, and the rest as its payload.
func split(name string, data []byte, n int, df gopacket.DecodeFeedback) (layers.BaseLayer, error) {
	if len(data) < n {
		df.SetTruncated()
		return layers.BaseLayer{}, fmt.Errorf("%s needs %d bytes, and %d are left", name, n, len(data))
	}
	return layers.BaseLayer{Contents: data[:n], Payload: data[n:]}, nil
}

// PSNMask selects the 24 bits of a packet sequence number. Queue pair numbers have as many.
const PSNMask = 1<<24 - 1

// PSNDiff returns how far a is ahead of b, or a negative number if it is behind, allowing for wrap.
func PSNDiff(a, b uint32) int { return int(int32((a-b)<<8) >> 8) }
