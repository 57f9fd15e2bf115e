package server

import (
	"bytes"
	"math/big"

	p4v1 "github.com/p4lang/p4runtime/go/p4/v1"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/weft-lab/weft/p4rt/internal/schema"
)

// headerSize returns a controller header's length in bytes, and the number of bits that round it up to that.
func headerSize(fields schema.Fields) (size, spare int) {
	width := 0
	for _, f := range fields {
		width += f.Width
	}
	return schema.Size(width), -width & 7
}

// PacketIn sends the controller a copy of a frame that left by the CPU port, with its packet_in header turned
// into metadata. It reports false if the frame is lost: it is shorter than that header, or no primary
// controller is keeping up. It never blocks, and the server may be locked or not.
func (s *Server) PacketIn(frame []byte) bool {
	p := s.running.Load()
	if p == nil {
		return false
	}
	size, spare := headerSize(p.PacketIn)
	if len(frame) < size {
		return false
	}
	m := &p4v1.PacketIn{Payload: bytes.Clone(frame[size:]), Metadata: make([]*p4v1.PacketMetadata, len(p.PacketIn))}
	header := new(big.Int).SetBytes(frame[:size])
	header.Rsh(header, uint(spare))
	for i := len(p.PacketIn) - 1; i >= 0; i-- {
		f := p.PacketIn[i]
		m.Metadata[i] = &p4v1.PacketMetadata{MetadataId: f.ID, Value: schema.Canonical(twosComplement(header, f.Width))}
		header.Rsh(header, uint(f.Width))
	}
	return s.streams.notify(&p4v1.StreamMessageResponse{Update: &p4v1.StreamMessageResponse_Packet{Packet: m}})
}

func (s *Server) packetOut(m *p4v1.PacketOut) error {
	p := s.running.Load()
	switch {
	case p == nil:
		return errNoPipeline
	case s.options.CPUPort == 0 || s.options.PacketOut == nil:
		return status.Error(codes.FailedPrecondition, "the switch has no CPU port")
	}
	values := make([][]byte, len(p.PacketOut))
	for _, field := range m.GetMetadata() {
		i := p.PacketOut.Index(field.GetMetadataId())
		if i < 0 || values[i] != nil {
			return invalid("metadata id %d is unknown or repeated", field.GetMetadataId())
		}
		var err error
		if values[i], err = value(field.GetValue(), &p.PacketOut[i]); err != nil {
			return err
		}
	}
	header := new(big.Int)
	for i, f := range p.PacketOut {
		if values[i] == nil {
			return invalid("metadata %s is missing", f.Name)
		}
		concatenate(header, values[i], f.Width)
	}
	size, spare := headerSize(p.PacketOut)
	frame := header.Lsh(header, uint(spare)).FillBytes(make([]byte, size, size+len(m.GetPayload())))
	s.options.PacketOut(append(frame, m.GetPayload()...))
	return nil
}
