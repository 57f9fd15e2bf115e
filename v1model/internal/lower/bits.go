package lower

import (
	"github.com/weft-lab/weft/v1model/internal/ir"
	"github.com/weft-lab/weft/v1model/internal/model"
)

// A span is a run of bits in the frame.
type span struct{ at, bits int }

// packet reads up to 64 bits of the frame. It touches no byte after the last of them.
func (l *lowerer) packet(at, bits int) (v ir.Value) {
	if bits == 0 {
		return 0
	}
	end := (at + bits + 7) / 8
	if size := CellBytes(8 * (end - at/8)); size <= 8 && size <= end {
		v = l.Low(l.Shift(l.ReadBE(ir.Address{Region: ir.Packet, Offset: end - size, Size: size}), at+bits-8*end), bits)
	} else {
		low := at + bits - 8*(end-min(size/2, 4))
		v = l.Op(ir.Or, l.Shift(l.packet(at, bits-low), low), l.packet(at+bits-low, low))
	}
	l.origins[v] = span{at, bits}
	return v
}

// wire reads any number of bits of the frame.
func (l *lowerer) wire(at, bits int) number {
	return build(model.Limbs(bits), 0, func(i int) ir.Value {
		n := min(64, bits-64*i)
		return l.packet(at+bits-64*i-n, n)
	})
}

// A bitString is a concatenation of values. Neighbours that were neighbours in the frame become one piece.
type bitString struct {
	pieces []piece
	bits   int
}

// A piece is a value or, unless at is negative, bits of the frame.
type piece struct {
	span
	value ir.Value
}

func (l *lowerer) appendBits(s *bitString, n number, width int) {
	s.bits += width
	for i := (width+63)/64 - 1; i >= 0; i-- {
		p := piece{span{-1, min(64, width-64*i)}, n.limb(i)}
		if origin := l.origins[p.value]; origin.bits == p.bits {
			p.span = origin
		}
		if last := len(s.pieces) - 1; last >= 0 && s.pieces[last].at >= 0 && s.pieces[last].at+s.pieces[last].bits == p.at {
			s.pieces[last].bits += p.bits
		} else {
			s.pieces = append(s.pieces, p)
		}
	}
}

// slice returns up to 64 bits of s, which is taken to go on with zeros.
func (l *lowerer) slice(s bitString, from, bits int) (v ir.Value) {
	start := 0
	for _, p := range s.pieces {
		if first, end := max(from, start), min(from+bits, start+p.bits); first < end {
			var part ir.Value
			if p.at >= 0 {
				part = l.packet(p.at+first-start, end-first)
			} else {
				part = l.Low(l.Shift(p.value, end-start-p.bits), end-first)
			}
			v = l.Op(ir.Or, v, l.Shift(part, from+bits-end))
		}
		start += p.bits
	}
	return v
}
