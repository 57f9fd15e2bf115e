package roce

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
)

// headersLen is the length of the IPv4, UDP and base transport headers together.
const headersLen = 20 + 8 + BTHLen

// ICRC returns the invariant CRC of packet, which runs from the IPv4 header to the last byte of padding.
//
// It is the CRC-32 of eight 0xFF bytes and the packet, with 0xFF in place of what switches may change:
// DSCP and ECN, TTL, both checksums, and the BTH's congestion bits. Given a prefix of the packet, it
// returns a value that crc32.Update can carry on from. It panics if packet ends before the BTH does.
func ICRC(packet []byte) uint32 {
	// A CRC is linear, so each header byte's share can be looked up by position, with no lookup
	// waiting for another and no masked copy. On so few bytes that is several times faster than crc32.
	h, t := (*[headersLen]byte)(packet), &shares
	crc := blankHeaders ^
		(t[0][h[0]] ^ t[2][h[2]] ^ t[3][h[3]] ^ t[4][h[4]] ^ t[5][h[5]] ^ t[6][h[6]] ^ t[7][h[7]] ^ t[9][h[9]])
	crc ^= t[12][h[12]] ^ t[13][h[13]] ^ t[14][h[14]] ^ t[15][h[15]] ^ t[16][h[16]] ^ t[17][h[17]] ^ t[18][h[18]] ^ t[19][h[19]]
	crc ^= t[20][h[20]] ^ t[21][h[21]] ^ t[22][h[22]] ^ t[23][h[23]] ^ t[24][h[24]] ^ t[25][h[25]]
	crc ^= t[28][h[28]] ^ t[29][h[29]] ^ t[30][h[30]] ^ t[31][h[31]] ^ t[33][h[33]] ^ t[34][h[34]] ^ t[35][h[35]]
	crc ^= t[36][h[36]] ^ t[37][h[37]] ^ t[38][h[38]] ^ t[39][h[39]]
	rest := packet[headersLen:]
	if len(rest) > 32 || len(rest)%4 != 0 {
		return crc32.Update(^crc, crc32.IEEETable, rest)
	}
	for ; len(rest) >= 4; rest = rest[4:] {
		crc ^= binary.LittleEndian.Uint32(rest)
		crc = t[36][byte(crc)] ^ t[37][byte(crc>>8)] ^ t[38][byte(crc>>16)] ^ t[39][crc>>24]
	}
	return ^crc
}

var (
	// shares[i][b] is what byte b at offset i adds to the CRC register by the end of the headers.
	shares [headersLen][256]uint32
	// blankHeaders is the register after headers that are zero wherever they are not masked.
	blankHeaders uint32
)

func init() {
	shares[headersLen-1] = *crc32.IEEETable
	for i := headersLen - 2; i >= 0; i-- {
		for b, crc := range &shares[i+1] {
			shares[i][b] = crc32.IEEETable[byte(crc)] ^ crc>>8
		}
	}
	var masked [8 + headersLen]byte
	binary.BigEndian.PutUint64(masked[:], 1<<64-1)
	for _, offset := range []int{1, 8, 10, 11, 26, 27, 32} {
		masked[8+offset] = 0xff
	}
	blankHeaders = ^crc32.ChecksumIEEE(masked[:])
}

// icrcOffset finds the ICRC by the IP length, since Ethernet may have padded the packet.
func icrcOffset(packet []byte) (int, bool) {
	if len(packet) < headersLen+ICRCLen || packet[0] != 0x45 {
		return 0, false
	}
	length := int(binary.BigEndian.Uint16(packet[2:]))
	return length - ICRCLen, headersLen+ICRCLen <= length && length <= len(packet)
}

// Valid reports whether packet, which starts at its IPv4 header, is whole and has the right ICRC.
func Valid(packet []byte) bool {
	end, ok := icrcOffset(packet)
	return ok && binary.LittleEndian.Uint32(packet[end:]) == ICRC(packet[:end])
}

// Seal fills in the ICRC of packet, which starts at its IPv4 header and has its final lengths.
func Seal(packet []byte) error {
	end, ok := icrcOffset(packet)
	if !ok {
		return errors.New("not a whole RoCEv2 packet in IPv4 without options")
	}
	binary.LittleEndian.PutUint32(packet[end:], ICRC(packet[:end]))
	return nil
}
