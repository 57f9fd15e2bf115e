package hashes

import (
	"encoding/binary"
	"testing"
)

// The CRCs' values are the usual check values of CRC-32, CRC-16/ARC, CRC-16/CCITT-FALSE and CRC-8/SMBUS.
func TestCheckValues(t *testing.T) {
	input := []byte("123456789")
	want := map[string]uint64{
		"crc32": 0xcbf43926, "crc32_custom": 0xcbf43926, "crc16": 0xbb3d, "crc16_custom": 0xbb3d, "crcCCITT": 0x29b1,
		"crc8_custom": 0xf4, "crc64_custom": 0x46a5a9388a5beffe, "csum16": 0xf62a, "cksum16": 0xf62a,
		"xor16": 0x3908, "xor32": 0x3d04040c, "identity": 0x3132333435363738,
	}
	for _, a := range All {
		if got := a.Sum(input); got != want[a.Name] {
			t.Errorf("%s: got %#x, want %#x", a.Name, got, want[a.Name])
		}
		if a.Terms == nil {
			continue
		}
		got := a.Sum(make([]byte, len(input)))
		for i, b := range input {
			got ^= uint64(binary.NativeEndian.Uint32(a.Terms()[4*(256*(len(input)-1-i)+int(b)):]))
		}
		if got != want[a.Name] {
			t.Errorf("%s by terms: got %#x, want %#x", a.Name, got, want[a.Name])
		}
	}
}
