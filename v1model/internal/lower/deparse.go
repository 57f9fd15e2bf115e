package lower

import (
	"github.com/weft-lab/weft/v1model/internal/ir"
	"github.com/weft-lab/weft/v1model/internal/model"
)

// deparse emits the valid headers and returns result. If they take as many bytes as were parsed, it writes only the
// bytes that differ. Where validity is not constant, it bets that it is as the parser left it.
func (l *lowerer) deparse(y *Layout, result ir.Value) {
	var expected bitString
	bet := l.Op(ir.Eq, *l.hidden(session), 0) // a clone needs the bytes as they are
	for i, h := range l.Emit {
		valid := l.Known(l.vars[h.Valid])
		if c, ok := l.IsConst(valid); ok && c == 0 || !ok && !y.extracted[i] {
			bet = l.Op(ir.And, bet, l.Not(valid))
			continue
		}
		bet = l.Op(ir.And, bet, valid)
		for _, f := range h.Fields {
			if !l.appendField(&expected, f) {
				bet = 0
			}
		}
	}
	if expected.bits != 8*y.Parsed {
		bet = 0
	}
	won, lost := l.fork(bet)
	if l.enter(won) {
		l.patch(expected, result)
	}
	if l.enter(lost) {
		l.rebuild(result)
	}
}

// appendField appends a field if its width is constant.
func (l *lowerer) appendField(s *bitString, f *model.Field) bool {
	width := f.Width
	if f.Varbit {
		bytes, ok := l.IsConst(l.vars[f.Header.Length])
		if !ok {
			return false
		}
		width = 8 * int(bytes)
	}
	l.appendBits(s, l.raw(f), width)
	return true
}

// patch makes the frame start with s.
func (l *lowerer) patch(s bitString, result ir.Value) {
	dirty := make([]bool, s.bits/8+1)
	at := 0
	for _, p := range s.pieces {
		for i := at / 8; p.at != at && i < (at+p.bits+7)/8; i++ {
			dirty[i] = true
		}
		at += p.bits
	}
	var stores []store
	for i := 0; i < s.bits/8; {
		run := 0
		for run < 8 && dirty[i+run] {
			run++
		}
		for run&(run-1) != 0 {
			run--
		}
		if run > 0 {
			stores = append(stores, store{ir.Address{Region: ir.Packet, Offset: i, Size: run}, l.slice(s, 8*i, 8*run)})
		}
		i += max(run, 1)
	}
	l.Keep(result)
	for _, s := range stores {
		l.Keep(s.value)
	}
	for _, s := range stores {
		l.StoreBE(s.at, s.value)
	}
	l.Return(result)
}

// rebuild writes all the valid headers into Memory, for the host to put in place of the parsed bytes.
func (l *lowerer) rebuild(result ir.Value) {
	// The cursor takes the place of a variable that is no longer needed, so that merging flows merges it.
	cursor := func() *ir.Value { return l.hidden(growth) }
	*cursor() = 0
	var pending bitString
	flush := func(length ir.Value) {
		for at := 0; at < pending.bits; at += 64 {
			l.StoreBE(ir.Address{Region: ir.Memory, Index: *cursor(), Offset: l.BuiltAt + at/8, Size: 8}, l.slice(pending, at, 64))
		}
		*cursor(), pending = l.Op(ir.Add, *cursor(), length), bitString{}
	}
	for _, h := range l.Emit {
		valid := l.Known(l.vars[h.Valid])
		_, static := l.IsConst(valid)
		if h.Varbit != nil {
			_, fixed := l.IsConst(l.vars[h.Length])
			static = static && fixed
		}
		if !static {
			flush(l.Int(pending.bits / 8))
		}
		l.when(valid, func() {
			for _, f := range h.Fields {
				if !l.appendField(&pending, f) {
					l.emitVarbit(f, &pending, flush)
				}
			}
			if !static {
				flush(l.Int(pending.bits / 8))
			}
		})
	}
	flush(l.Int(pending.bits / 8))
	l.Return(l.Op(ir.Or, l.Imm(ir.Or, result, Rebuilt), l.Shift(*cursor(), BuiltShift)))
}

// emitVarbit writes the pending bits and a varbit whose length is not constant. It keeps back as many bits as came
// before the varbit in its first byte.
func (l *lowerer) emitVarbit(f *model.Field, pending *bitString, flush func(length ir.Value)) {
	odd, length := pending.bits%8, l.vars[f.Header.Length]
	whole := l.Op(ir.Add, length, l.Int(pending.bits/8))
	rest := l.Select(l.Op(ir.Eq, length, 0), l.slice(*pending, pending.bits-odd, odd), l.Low(l.vars[f.Var], odd))
	spare := small(l.Op(ir.Sub, l.Int(f.Width), l.Shift(length, 3)))
	l.appendBits(pending, l.truncate(l.shift(ir.Shl, l.raw(f), spare, f.Width), f.Width), f.Width)
	flush(whole)
	l.appendBits(pending, small(rest), odd)
}
