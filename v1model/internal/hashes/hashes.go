// Package hashes holds the algorithms of v1model's HashAlgorithm, and BMv2's other stateless ones.
package hashes

import (
	"encoding/binary"
	"hash/crc32"
	"sync"
)

// An Algorithm is a hash function.
type Algorithm struct {
	Name string
	Sum  func([]byte) uint64
	// Terms is set for CRCs. A CRC is that of as many zero bytes, XORed with one term for each byte, and the term of
	// a byte b that has n bytes after it is the native uint32 at 4*(256*n+b). It covers MaxTerms bytes.
	Terms func() []byte
}

// MaxTerms is the length of the longest input that Terms covers.
const MaxTerms = 48

// All lists the algorithms. The custom CRCs have the parameters that BMv2 starts with.
var All = []*Algorithm{
	linear("crc32", ieee),
	linear("crc32_custom", ieee),
	linear("crc16", arc),
	linear("crc16_custom", arc),
	linear("crcCCITT", forwardCRC(16, 0x1021, 0xffff)),
	linear("crc8_custom", forwardCRC(8, 0x07, 0)),
	{Name: "crc64_custom", Sum: reflectedCRC(0xd800000000000000)},
	{Name: "csum16", Sum: internet},
	{Name: "cksum16", Sum: internet},
	{Name: "xor16", Sum: xorWords(2)},
	{Name: "xor32", Sum: xorWords(4)},
	{Name: "identity", Sum: identity},
}

// Internet reports whether a is the ones' complement checksum of RFC 1071.
func (a *Algorithm) Internet() bool { return a.Name == "csum16" || a.Name == "cksum16" }

func linear(name string, sum func([]byte) uint64) *Algorithm {
	return &Algorithm{Name: name, Sum: sum, Terms: sync.OnceValue(func() []byte {
		terms := make([]byte, 0, 4*256*MaxTerms)
		for n := range MaxTerms {
			input := make([]byte, n+1)
			zero := sum(input)
			for b := range 256 {
				input[0] = byte(b)
				terms = binary.NativeEndian.AppendUint32(terms, uint32(sum(input)^zero))
			}
		}
		return terms
	})}
}

func ieee(data []byte) uint64 { return uint64(crc32.ChecksumIEEE(data)) }

var arc = reflectedCRC(0xa001)

func reflectedCRC(polynomial uint64) func([]byte) uint64 {
	return func(data []byte) (r uint64) {
		for _, b := range data {
			r ^= uint64(b)
			for range 8 {
				r = r>>1 ^ polynomial&-(r&1)
			}
		}
		return r
	}
}

func forwardCRC(width int, polynomial, initial uint64) func([]byte) uint64 {
	return func(data []byte) uint64 {
		r := initial
		for _, b := range data {
			r ^= uint64(b) << (width - 8)
			for range 8 {
				r = r<<1 ^ polynomial&-(r>>(width-1)&1)
			}
		}
		return r & (1<<width - 1)
	}
}

func internet(data []byte) (sum uint64) {
	for i, b := range data {
		sum += uint64(b) << (8 - i%2*8)
	}
	for sum > 0xffff {
		sum = sum&0xffff + sum>>16
	}
	return sum ^ 0xffff
}

func xorWords(size int) func([]byte) uint64 {
	return func(data []byte) (x uint64) {
		for i, b := range data {
			x ^= uint64(b) << (8 * (size - 1 - i%size))
		}
		return x
	}
}

func identity(data []byte) (x uint64) {
	for _, b := range data[:min(len(data), 8)] {
		x = x<<8 | uint64(b)
	}
	return x
}
