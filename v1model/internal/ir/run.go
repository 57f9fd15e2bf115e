package ir

import (
	"encoding/binary"
	"unsafe"
)

// SpillSlots is the number of words in which machine code may keep what does not fit its registers.
const SpillSlots = 256

// A Host does what a Call asks for. It may run the machine that called it only by RunNested.
type Host interface{ Call(site any) uint64 }

// A Machine is the memory that functions run on, one at a time.
//
// For machine code, the words below Memory are, going down, the SpillSlots and then the addresses of the
// regions from FirstRegion on.
type Machine struct {
	Memory []byte
	Host   Host
	// Executed grows by the number of instructions that Run carries out, moves and plain jumps aside.
	Executed int

	regions [][]byte
	bases   []uint64
	values  []uint64
	outer   []uint64 // the values of the run that RunNested interrupts
}

// Init gives the machine its Memory, and room for regions below the given number.
func (m *Machine) Init(host Host, memory int, regions Region) {
	below := SpillSlots + int(regions-FirstRegion)
	words := make([]uint64, below+memory/8+1)
	m.Host, m.Memory = host, Bytes(words[below:])
	m.regions, m.bases = make([][]byte, regions), words[:below-SpillSlots]
	m.regions[Memory] = m.Memory
}

// SetRegion says where a region lies. The memory must be on the heap, or outside Go's.
func (m *Machine) SetRegion(r Region, memory []byte) {
	m.regions[r] = memory
	m.bases[len(m.bases)+int(FirstRegion-r-1)] = uint64(uintptr(unsafe.Pointer(unsafe.SliceData(memory))))
}

// Region returns the memory of a region.
func (m *Machine) Region(r Region) []byte { return m.regions[r] }

// Bytes returns the memory of words.
func Bytes(words []uint64) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(words))), 8*len(words))
}

// Get returns what Load would: the number in the first size bytes of p.
func Get(p []byte, size int) uint64 {
	switch size {
	case 1:
		return uint64(p[0])
	case 2:
		return uint64(binary.NativeEndian.Uint16(p))
	case 4:
		return uint64(binary.NativeEndian.Uint32(p))
	}
	return binary.NativeEndian.Uint64(p)
}

// Put does what Store would.
func Put(p []byte, size int, v uint64) {
	switch size {
	case 1:
		p[0] = byte(v)
	case 2:
		binary.NativeEndian.PutUint16(p, uint16(v))
	case 4:
		binary.NativeEndian.PutUint32(p, uint32(v))
	default:
		binary.NativeEndian.PutUint64(p, v)
	}
}

// RunNested interprets f, which uses neither Packet nor State, during a Call.
func (f *Func) RunNested(m *Machine) uint64 {
	m.values, m.outer = m.outer, m.values
	result := f.Run(m, m.regions[Packet], m.regions[State])
	m.values, m.outer = m.outer, m.values
	return result
}

// Run interprets f. Unlike machine code it checks every access, and panics at one outside its region.
func (f *Func) Run(m *Machine, packet, state []byte) uint64 {
	if len(m.values) < f.Values {
		m.values = make([]uint64, f.Values)
	}
	v, regions := m.values, m.regions
	copy(v, f.Consts)
	regions[Packet], regions[State] = packet[:len(packet):len(packet)], state[:len(state):len(state)]
	for pc, executed := 0, 1; ; executed++ {
		in := &f.Code[pc]
		pc++
		a := v[in.A]
		switch in.Op {
		case Add:
			v[in.Dst] = a + v[in.B]
		case And:
			v[in.Dst] = a & v[in.B]
		case Select:
			if a != 0 {
				v[in.Dst] = v[in.B]
			} else {
				v[in.Dst] = v[in.C]
			}
		case Read, Load:
			v[in.Dst] = Get(regions[in.Region][a+in.Imm:], int(in.Size))
		case ReadBE:
			var x uint64
			for _, c := range regions[in.Region][a+in.Imm:][:in.Size] {
				x = x<<8 | uint64(c)
			}
			v[in.Dst] = x
		case Store:
			Put(regions[in.Region][a+in.Imm:], int(in.Size), v[in.B])
		case StoreBE:
			p := regions[in.Region][a+in.Imm:][:in.Size]
			for i := range p {
				p[i] = byte(v[in.B] >> (8 * (len(p) - 1 - i)))
			}
		case Call:
			if answer := m.Host.Call(f.Sites[in.Imm]); in.Dst != 0 {
				v[in.Dst] = answer
			}
		case Move:
			v[in.Dst] = a
			executed--
		case Jump:
			pc = int(in.Imm)
			executed--
		case Branch:
			if (a != 0) == (in.Size != 0) {
				pc = int(in.Imm)
			}
		case Return:
			m.Executed += executed
			return a
		default:
			v[in.Dst] = apply(in.Op, a, v[in.B])
		}
	}
}
