package server

import (
	"errors"

	p4v1 "github.com/p4lang/p4runtime/go/p4/v1"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/protoadapt"

	"github.com/weft-lab/weft/v1model"
)

const (
	insert = p4v1.Update_INSERT
	modify = p4v1.Update_MODIFY
	remove = p4v1.Update_DELETE
)

func invalid(format string, a ...any) error {
	return status.Errorf(codes.InvalidArgument, format, a...)
}
func notFound(format string, a ...any) error   { return status.Errorf(codes.NotFound, format, a...) }
func outOfRange(format string, a ...any) error { return status.Errorf(codes.OutOfRange, format, a...) }
func denied(format string, a ...any) error {
	return status.Errorf(codes.PermissionDenied, format, a...)
}
func exhausted(format string, a ...any) error {
	return status.Errorf(codes.ResourceExhausted, format, a...)
}
func unimplemented(format string, a ...any) error {
	return status.Errorf(codes.Unimplemented, format, a...)
}

// checkPresence checks that an INSERT is of something new, and another update of something that exists.
func checkPresence(op p4v1.Update_Type, present bool, kind string, id uint32) error {
	switch {
	case op == insert && present:
		return status.Errorf(codes.AlreadyExists, "%s %d exists", kind, id)
	case op != insert && !present:
		return notFound("there is no %s %d", kind, id)
	}
	return nil
}

var engineCodes = []struct {
	err  error
	code codes.Code
}{
	{v1model.ErrExists, codes.AlreadyExists},
	{v1model.ErrNotFound, codes.NotFound},
	{v1model.ErrFull, codes.ResourceExhausted},
	{v1model.ErrConstant, codes.PermissionDenied},
	{v1model.ErrInvalid, codes.InvalidArgument},
	{v1model.ErrRange, codes.OutOfRange},
	{v1model.ErrInUse, codes.FailedPrecondition},
}

// outcome describes nil, a status or an error of the engine.
func outcome(err error) *p4v1.Error {
	for _, e := range engineCodes {
		if errors.Is(err, e.err) {
			return &p4v1.Error{CanonicalCode: int32(e.code), Message: err.Error()}
		}
	}
	s := status.Convert(err)
	return &p4v1.Error{CanonicalCode: int32(s.Code()), Message: s.Message()}
}

// batch runs all n items. If any fails, the status holds the outcome of each.
func batch(n int, item func(i int) error) error {
	var errs []error
	for i := range n {
		if err := item(i); err != nil {
			if errs == nil {
				errs = make([]error, n)
			}
			errs[i] = err
		}
	}
	if errs == nil {
		return nil
	}
	details := make([]protoadapt.MessageV1, n)
	for i, err := range errs {
		details[i] = outcome(err)
	}
	s, err := status.New(codes.Unknown, "part of the batch failed; see the details").WithDetails(details...)
	if err != nil {
		return status.Error(codes.Internal, err.Error())
	}
	return s.Err()
}

func (s *Server) write(r *p4v1.WriteRequest) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.current == nil {
		return errNoPipeline
	}
	if r.GetAtomicity() != p4v1.WriteRequest_CONTINUE_ON_ERROR {
		return unimplemented("the only atomicity is CONTINUE_ON_ERROR")
	}
	return batch(len(r.GetUpdates()), func(i int) error { return s.current.update(r.GetUpdates()[i]) })
}

func (p *pipeline) update(u *p4v1.Update) error {
	op, e := u.GetType(), u.GetEntity()
	if op != insert && op != modify && op != remove {
		return invalid("the update has no type")
	}
	switch e.GetEntity().(type) {
	case *p4v1.Entity_TableEntry:
		return p.writeEntry(op, e.GetTableEntry())
	case *p4v1.Entity_ActionProfileMember:
		return p.writeMember(op, e.GetActionProfileMember())
	case *p4v1.Entity_ActionProfileGroup:
		return p.writeGroup(op, e.GetActionProfileGroup())
	case *p4v1.Entity_PacketReplicationEngineEntry:
		return p.writeReplication(op, e.GetPacketReplicationEngineEntry())
	case *p4v1.Entity_DigestEntry:
		return p.writeDigest(op, e.GetDigestEntry())
	case *p4v1.Entity_ExternEntry:
		return errExtern
	case nil:
		return errEmptyEntity
	}
	if op != modify {
		return invalid("counters, meters, registers and value sets can only be modified")
	}
	switch e.GetEntity().(type) {
	case *p4v1.Entity_CounterEntry:
		return p.writeCounter(e.GetCounterEntry())
	case *p4v1.Entity_DirectCounterEntry:
		return p.writeDirectCounter(e.GetDirectCounterEntry())
	case *p4v1.Entity_MeterEntry:
		return p.writeMeter(e.GetMeterEntry())
	case *p4v1.Entity_DirectMeterEntry:
		return p.writeDirectMeter(e.GetDirectMeterEntry())
	case *p4v1.Entity_RegisterEntry:
		return p.writeRegister(e.GetRegisterEntry())
	default:
		return p.writeValueSet(e.GetValueSetEntry())
	}
}

var (
	errExtern      = unimplemented("v1model has no vendor externs")
	errEmptyEntity = invalid("the entity is empty")
)

// results are the entities of a read. They share no memory with the pipeline.
type results []*p4v1.Entity

func (r *results) add(m proto.Message) { *r = append(*r, entity(m)) }

func (s *Server) read(r *p4v1.ReadRequest) ([]*p4v1.Entity, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.current == nil {
		return nil, errNoPipeline
	}
	var out results
	err := batch(len(r.GetEntities()), func(i int) error { return s.current.read(r.GetEntities()[i], &out) })
	return out, err
}

func (p *pipeline) read(e *p4v1.Entity, out *results) error {
	switch e.GetEntity().(type) {
	case *p4v1.Entity_TableEntry:
		return p.readEntries(e.GetTableEntry(), out)
	case *p4v1.Entity_ActionProfileMember:
		return p.readMembers(e.GetActionProfileMember(), out)
	case *p4v1.Entity_ActionProfileGroup:
		return p.readGroups(e.GetActionProfileGroup(), out)
	case *p4v1.Entity_PacketReplicationEngineEntry:
		return p.readReplication(e.GetPacketReplicationEngineEntry(), out)
	case *p4v1.Entity_DigestEntry:
		return p.readDigests(e.GetDigestEntry(), out)
	case *p4v1.Entity_CounterEntry:
		return p.readCounters(e.GetCounterEntry(), out)
	case *p4v1.Entity_DirectCounterEntry:
		return p.readDirectCounters(e.GetDirectCounterEntry(), out)
	case *p4v1.Entity_MeterEntry:
		return p.readMeters(e.GetMeterEntry(), out)
	case *p4v1.Entity_DirectMeterEntry:
		return p.readDirectMeters(e.GetDirectMeterEntry(), out)
	case *p4v1.Entity_RegisterEntry:
		return p.readRegisters(e.GetRegisterEntry(), out)
	case *p4v1.Entity_ValueSetEntry:
		return p.readValueSets(e.GetValueSetEntry(), out)
	case *p4v1.Entity_ExternEntry:
		return errExtern
	}
	return errEmptyEntity
}

// entity wraps one of the messages that an Entity can hold.
func entity(message proto.Message) *p4v1.Entity {
	e := new(p4v1.Entity)
	switch m := message.(type) {
	case *p4v1.TableEntry:
		e.Entity = &p4v1.Entity_TableEntry{TableEntry: m}
	case *p4v1.ActionProfileMember:
		e.Entity = &p4v1.Entity_ActionProfileMember{ActionProfileMember: m}
	case *p4v1.ActionProfileGroup:
		e.Entity = &p4v1.Entity_ActionProfileGroup{ActionProfileGroup: m}
	case *p4v1.DigestEntry:
		e.Entity = &p4v1.Entity_DigestEntry{DigestEntry: m}
	case *p4v1.CounterEntry:
		e.Entity = &p4v1.Entity_CounterEntry{CounterEntry: m}
	case *p4v1.DirectCounterEntry:
		e.Entity = &p4v1.Entity_DirectCounterEntry{DirectCounterEntry: m}
	case *p4v1.MeterEntry:
		e.Entity = &p4v1.Entity_MeterEntry{MeterEntry: m}
	case *p4v1.DirectMeterEntry:
		e.Entity = &p4v1.Entity_DirectMeterEntry{DirectMeterEntry: m}
	case *p4v1.RegisterEntry:
		e.Entity = &p4v1.Entity_RegisterEntry{RegisterEntry: m}
	case *p4v1.ValueSetEntry:
		e.Entity = &p4v1.Entity_ValueSetEntry{ValueSetEntry: m}
	case *p4v1.CloneSessionEntry:
		e.Entity = &p4v1.Entity_PacketReplicationEngineEntry{PacketReplicationEngineEntry: &p4v1.PacketReplicationEngineEntry{
			Type: &p4v1.PacketReplicationEngineEntry_CloneSessionEntry{CloneSessionEntry: m}}}
	case *p4v1.MulticastGroupEntry:
		e.Entity = &p4v1.Entity_PacketReplicationEngineEntry{PacketReplicationEngineEntry: &p4v1.PacketReplicationEngineEntry{
			Type: &p4v1.PacketReplicationEngineEntry_MulticastGroupEntry{MulticastGroupEntry: m}}}
	}
	return e
}

// one returns the object with this id.
func one[T comparable](find func(uint32) T, kind string, id uint32) (T, error) {
	var none T
	switch v := find(id); {
	case v != none:
		return v, nil
	case id == 0:
		return none, invalid("the %s's id is missing", kind)
	}
	return none, notFound("the P4Info has no %s with id %d", kind, id)
}

// some returns the object with this id, or all for the wildcard 0.
func some[T comparable](all []T, find func(uint32) T, kind string, id uint32) ([]T, error) {
	if id == 0 {
		return all, nil
	}
	v, err := one(find, kind, id)
	if err != nil {
		return nil, err
	}
	return []T{v}, nil
}

// readStored reads the message with this id, if there is one, or all for the wildcard 0.
func readStored[M proto.Message](stored map[uint32]M, id uint32, out *results) {
	ids := []uint32{id}
	if id == 0 {
		ids = sortedKeys(stored)
	}
	for _, id := range ids {
		if m, ok := stored[id]; ok {
			out.add(proto.Clone(m))
		}
	}
}
