package lower

import (
	"github.com/weft-lab/weft/v1model/internal/hashes"
	"github.com/weft-lab/weft/v1model/internal/ir"
	"github.com/weft-lab/weft/v1model/internal/model"
)

func array(p *model.Primitive, i int, kind string) *model.Array {
	e := arg(p, i)
	if e.Op != kind+"_array" || e.Array.Direct {
		model.Refuse("argument %d is not an indexed %s", i+1, kind)
	}
	return e.Array
}

func (l *lowerer) extern(p *model.Primitive) {
	switch p.Op {
	case "register_read":
		r := array(p, 1, "register")
		l.register(p, r, TraceRead, func(cell ir.Address) number {
			n := build(model.Limbs(r.Width), 0, func(i int) ir.Value {
				cell.Offset = 8 * i
				return l.load(cell, l.storedWidth(r)-64*i)
			})
			n = l.truncate(n, r.Width)
			l.assign(arg(p, 0), func(int) number { return n })
			return n
		})
	case "register_write":
		r := array(p, 0, "register")
		l.register(p, r, TraceWrite, func(cell ir.Address) number {
			n := l.truncate(l.eval(arg(p, 2), r.Width), r.Width)
			for i, v := range n.limbs {
				cell.Offset = 8 * i
				l.store(cell, v)
			}
			return n
		})
	case "count":
		c := array(p, 0, "counter")
		l.inRange(c, arg(p, 1), func(index ir.Value) {
			l.count(ir.Address{Region: l.CountersAt + ir.Region(c.Index), Index: l.Shift(index, 4), Size: 8})
		})
	case "execute_meter":
		m := array(p, 0, "meter")
		if l.inParse {
			model.Refuse("a meter in the parser is not supported")
		}
		l.inRange(m, arg(p, 1), func(index ir.Value) { l.assignWord(arg(p, 2), l.call(&MeterSite{Meter: m}, 2, index)) })
	case "modify_field_with_hash_based_offset":
		if arg(p, 2).Calculation == nil {
			model.Refuse("argument 3 is not a calculation")
		}
		base, size := l.eval(arg(p, 1), 64).limb(0), l.eval(arg(p, 3), 64).limb(0)
		l.assignWord(arg(p, 0), l.Op(ir.Add, l.Op(ir.Mod, l.hash(p.Args[2].Calculation), size), base))
	case "modify_field_rng_uniform":
		low, high, r := l.eval(arg(p, 1), 64).limb(0), l.eval(arg(p, 2), 64).limb(0), l.random()
		count := l.Imm(ir.Add, l.Op(ir.Sub, high, low), 1)
		r = l.Select(l.Op(ir.Eq, count, 0), r, l.Op(ir.Add, low, l.Op(ir.MulHi, r, count)))
		l.provided(l.Op(ir.Le, low, high), func() { l.assignWord(p.Args[0], r) })
	default:
		model.Refuse("it is not part of v1model, and custom externs are not supported")
	}
}

// storedWidth returns how many bits a register's cell can have set. The owner of a bound one may write any.
func (l *lowerer) storedWidth(r *model.Array) int {
	if l.modes.Bound[r.Index] {
		return 64
	}
	return r.Width
}

// register accesses a cell, or gives up the run if there is none.
func (l *lowerer) register(p *model.Primitive, r *model.Array, kind TraceKind, access func(ir.Address) number) {
	position := 1
	if kind == TraceRead {
		position = 2
	}
	index, size := l.index(arg(p, position)), CellBytes(l.storedWidth(r))
	inside := l.Op(ir.Lt, index, l.Int(r.Size))
	if l.tracing {
		l.when(l.Not(inside), func() {
			l.trace(TraceSite{Kind: kind, Name: r.Name, Source: p.Source, Widths: []int{64}}, small(index))
		})
	}
	if l.require(inside, FaultIndex) {
		cell := ir.Address{Region: l.RegistersAt + ir.Region(r.Index), Index: l.Op(ir.Mul, index, l.Int(size)), Size: min(size, 8)}
		l.trace(TraceSite{Kind: kind, Name: r.Name, Source: p.Source, Widths: []int{32, r.Width}}, small(index), access(cell))
	}
}

// inRange uses a cell of a counter or a meter, or counts that there is none.
func (l *lowerer) inRange(a *model.Array, e *model.Expr, use func(index ir.Value)) {
	index := l.index(e)
	yes, no := l.fork(l.Op(ir.Lt, index, l.Int(a.Size)))
	if l.enter(yes) {
		use(index)
		yes = l.here()
	}
	if l.enter(no) {
		l.increase(word(RangeAt), l.Const(1))
	}
	l.enter(l.merge(yes, no))
}

func (l *lowerer) count(at ir.Address) {
	l.increase(at, l.Const(1))
	at.Offset += 8
	l.increase(at, l.input(LengthAt, 32))
}

// random returns the next 64 bits of SplitMix64.
func (l *lowerer) random() ir.Value {
	z := l.Imm(ir.Add, l.load(word(RandomAt), 64), 0x9e3779b97f4a7c15)
	l.store(word(RandomAt), z)
	z = l.Imm(ir.Mul, l.Op(ir.Xor, z, l.Shift(z, -30)), 0xbf58476d1ce4e5b9)
	z = l.Imm(ir.Mul, l.Op(ir.Xor, z, l.Shift(z, -27)), 0x94d049bb133111eb)
	return l.Op(ir.Xor, z, l.Shift(z, -31))
}

// hash computes a calculation: in line if it is a checksum or a CRC of a known length, and otherwise by the host.
func (l *lowerer) hash(c *model.Calculation) ir.Value {
	var input bitString
	var args []ir.Value
	static := !c.Payload
	for _, e := range c.Input {
		var n number
		width, present := l.Int(listedWidth(e)), l.Const(1)
		if f := e.Field; f == nil {
			n = l.truncate(l.constant(e.Number), e.Width)
		} else if n = l.raw(f); f.Varbit {
			width = l.Shift(l.vars[f.Header.Length], 3)
		}
		if e.Field != nil && !e.Field.Header.Metadata {
			present = l.Known(l.vars[e.Field.Header.Valid])
		}
		width = l.Select(present, width, 0)
		if w, ok := l.IsConst(width); ok {
			l.appendBits(&input, n, int(w))
		} else {
			static = false
		}
		for i := model.Limbs(listedWidth(e)) - 1; i >= 0; i-- { // the host clamps each width to 0..64
			args = append(args, n.limb(i), l.Op(ir.Sub, width, l.Int(64*i)))
		}
	}
	bytes := (input.bits + 7) / 8
	switch algorithm := c.Hash(); {
	case static && algorithm.Internet() && bytes < 1<<16:
		var sum ir.Value
		for at := 0; at < input.bits; at += 32 {
			sum = l.Op(ir.Add, sum, l.slice(input, at, 32))
		}
		// Multiplying by (2^64-1)/(2^16-1) leaves the sum of the 16-bit parts, carries wrapped round, in the top part.
		return l.Imm(ir.Xor, l.Shift(l.Imm(ir.Mul, sum, 0x0001000100010001), -48), 0xffff)
	case static && algorithm.Terms != nil && bytes <= hashes.MaxTerms:
		return l.crc(c, input, bytes)
	case static && algorithm.Name == "identity":
		return l.slice(input, 0, 8*min(bytes, 8))
	}
	return l.call(&HashSite{Calculation: c, Pieces: len(args) / 2, Payload: l.parsed}, 64, args...)
}

// crc looks up a term for each byte. The lookups do not wait for each other, as those of a running CRC do.
func (l *lowerer) crc(c *model.Calculation, input bitString, bytes int) ir.Value {
	fixed := make([]byte, bytes)
	var sum ir.Value
	for i := range bytes {
		b := l.slice(input, 8*i, 8)
		if value, ok := l.IsConst(b); ok {
			fixed[i] = byte(value)
			continue
		}
		term := ir.Address{Region: l.CRCs + ir.Region(c.Algorithm), Index: l.Shift(b, 2), Offset: 1024 * (bytes - 1 - i), Size: 4}
		sum = l.Op(ir.Xor, sum, l.Read(term, 32))
	}
	return l.Imm(ir.Xor, sum, c.Hash().Sum(fixed))
}

// checksums verifies or updates the checksums.
func (l *lowerer) checksums(update bool) {
	for _, c := range l.Checksums {
		if update && !c.Update || !update && !c.Verify {
			continue
		}
		cond := l.Const(1)
		if c.Cond != nil {
			cond = l.test(c.Cond)
		}
		if !update && !c.Target.Header.Metadata {
			cond = l.Op(ir.And, cond, l.vars[c.Target.Header.Valid])
		}
		l.when(cond, func() {
			if sum := small(l.hash(c.Calculation)); update {
				l.set(c.Target, sum)
			} else {
				l.setStd("checksum_error", l.Op(ir.Or, l.std("checksum_error"), l.Not(l.equal(sum, l.raw(c.Target)))))
			}
		})
	}
}
