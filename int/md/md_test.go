package md_test

import (
	"bytes"
	"encoding/hex"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/gopacket"
	"github.com/google/gopacket/layers"

	"github.com/weft-lab/weft/int/md"
)

func unhex(s string) []byte {
	b, err := hex.DecodeString(strings.Join(strings.Fields(s), ""))
	if err != nil {
		panic(err)
	}
	return b
}

var (
	// A WRITE after one hop, made with Scapy 2.5.0.
	oneHop = unhex(`0200000000020200000000010800 456a005c00004000401126250a0000010a000002 c000138800480000
		140512b7 200002079000000000000000 0000000103000400
		0a30ffff0000001280000064 00000000000010000000123400000005 68656c6c6f 000000 e5dd5334`)
	twoHPCCHops = unhex(`141312b7 24000800 f4000001 c0000000
		00000002 00030004 00000005 03000006 00000001 00000007 00000008 000186a0
		00000011 00130014 00000015 03000016 00000000 00000017 00000018 000061a8`)
	everything = unhex(`141212b7 2a000f01 ff830009 00010005
		00000001 00020003 00000004 05000006 00000000 00000007 00000000 00000008
		00000009 0000000a 0000000b 0c00000d ffffffff ffffffff 0000000e`)
)

func TestFrameRoundTrips(t *testing.T) {
	layers.RegisterUDPPortLayerType(md.DefaultPort, md.LayerType)
	p := gopacket.NewPacket(oneHop, layers.LayerTypeEthernet, gopacket.Default)
	h, ok := p.Layer(md.LayerType).(*md.INT)
	if !ok || h.OriginalPort != 4791 || h.RemainingHops != 7 || len(h.Payload) != 40 ||
		!slices.Equal(h.Hops, []md.Hop{{Node: 1, QueueID: 3, QueueBytes: 1024}}) {
		t.Fatalf("decoded %v", p)
	}
	h.HopWords = 0
	b := gopacket.NewSerializeBuffer()
	if err := gopacket.SerializePacket(b, gopacket.SerializeOptions{FixLengths: true}, p); err != nil || !bytes.Equal(b.Bytes(), oneHop) {
		t.Errorf("serialised as %x, %v", b.Bytes(), err)
	}
}

func TestFields(t *testing.T) {
	for _, tt := range []struct {
		data []byte
		want md.INT
	}{
		{twoHPCCHops, md.INT{OriginalPort: 4791, HopsExceeded: true, HopWords: 8, Layout: md.HPCC(), Hops: []md.Hop{
			{Node: 0x11, InPort: 0x13, OutPort: 0x14, Latency: 0x15, QueueID: 3, QueueBytes: 0x16, EgressTime: 0x17, TxBytes: 0x18, LinkMbps: 25000},
			{Node: 2, InPort: 3, OutPort: 4, Latency: 5, QueueID: 3, QueueBytes: 6, EgressTime: 1<<32 + 7, TxBytes: 8, LinkMbps: 100000},
		}}},
		// Every instruction, a reserved one, and a word of somebody else's domain.
		{everything, md.INT{
			OriginalPort: 4791, Discard: true, MTUExceeded: true, HopWords: 15, RemainingHops: 1, DomainFlags: 5,
			Layout: md.Layout{Instructions: 0xff83, Domain: 9, DomainInstructions: 1},
			Hops: []md.Hop{{
				Node: 1, InPort: 2, OutPort: 3, Latency: 4, QueueID: 5, QueueBytes: 6, IngressTime: 7, EgressTime: 8,
				InInterface: 9, OutInterface: 10, Utilisation: 11, BufferID: 12, BufferBytes: 13, Checksum: 14,
			}},
		}},
	} {
		var got md.INT
		err := got.DecodeFromBytes(tt.data, gopacket.NilDecodeFeedback)
		got.BaseLayer = layers.BaseLayer{}
		if diff := cmp.Diff(tt.want, got); err != nil || diff != "" {
			t.Errorf("error %v: %s", err, diff)
		}
		if data, err := tt.want.AppendBinary(nil); err != nil || !bytes.Equal(data, tt.data) {
			t.Errorf("encoded as %x, %v", data, err)
		}
	}
}

func TestBadHeaders(t *testing.T) {
	for want, data := range map[string]string{
		"needs 24 bytes":    "140512b7 200002079000000000000000 00000001",
		"not the shim":      "240312b7 200002079000000000000000",
		"version 1":         "140312b7 100002079000000000000000",
		"of 8-byte hops":    "140412b7 200002079000000000000000 00000001",
		"of 0-byte hops":    "140412b7 200000079000000000000000 00000001",
		"need 8 bytes a ho": "140412b7 200001079000000000000000 00000001",
	} {
		if err := new(md.INT).DecodeFromBytes(unhex(data), gopacket.NilDecodeFeedback); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if _, err := (&md.INT{HopWords: 8, Layout: md.HPCC(), Hops: make([]md.Hop, 32)}).AppendBinary(nil); err == nil {
		t.Error("32 hops of 8 words were encoded")
	}
}

func FuzzDecode(f *testing.F) {
	for _, seed := range [][]byte{oneHop[42:], twoHPCCHops, everything} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var first, second md.INT
		if first.DecodeFromBytes(data, gopacket.NilDecodeFeedback) != nil {
			return
		}
		encoded, err := first.AppendBinary(nil)
		if err != nil || second.DecodeFromBytes(encoded, gopacket.NilDecodeFeedback) != nil ||
			len(encoded) != len(first.Contents) || !slices.Equal(first.Hops, second.Hops) {
			t.Errorf("%+v came back as %+v, %v", first, second, err)
		}
	})
}
