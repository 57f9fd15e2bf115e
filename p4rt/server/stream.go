package server

import (
	"cmp"
	"errors"
	"io"
	"slices"
	"sync"

	p4v1 "github.com/p4lang/p4runtime/go/p4/v1"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// backlog is how many messages may wait for a slow controller before packets and notifications are lost.
const backlog = 4096

// streams holds the elections, one for each role. It has its own lock, which is taken after the server's.
type streams struct {
	mu      sync.Mutex
	joined  []*controller
	highest map[string]*p4v1.Uint128 // ever seen, by role
}

// A controller is the far end of a stream.
type controller struct {
	role     string
	election *p4v1.Uint128 // nil for one that never wants to be primary
	outbox   []*p4v1.StreamMessageResponse
	wake     chan struct{}
}

// compare orders election ids, with nil below all.
func compare(a, b *p4v1.Uint128) int {
	switch {
	case a == nil && b != nil:
		return -1
	case a != nil && b == nil:
		return 1
	}
	return cmp.Or(cmp.Compare(a.GetHigh(), b.GetHigh()), cmp.Compare(a.GetLow(), b.GetLow()))
}

// primary returns nil if the holder of the highest id has left: backups are not promoted.
func (s *streams) primary(role string) *controller {
	for _, c := range s.joined {
		if c.role == role && s.isPrimary(c) {
			return c
		}
	}
	return nil
}

func (s *streams) isPrimary(c *controller) bool {
	return c.election != nil && compare(c.election, s.highest[c.role]) == 0
}

func (s *streams) checkPrimary(role string, election *p4v1.Uint128) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c := s.primary(role); c == nil || compare(c.election, election) != 0 {
		return denied("only the primary controller may write")
	}
	return nil
}

func (s *streams) arbitrate(c *controller, m *p4v1.MasterArbitrationUpdate, device uint64) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	role, election, joined := m.GetRole().GetName(), m.GetElectionId(), slices.Contains(s.joined, c)
	inUse := func(o *controller) bool { return o != c && o.role == role && compare(o.election, election) == 0 }
	switch {
	case joined && (m.GetDeviceId() != device || role != c.role):
		return status.Error(codes.FailedPrecondition, "a stream cannot change its device or role")
	case m.GetDeviceId() != device:
		return notFound("this is device %d, not %d", device, m.GetDeviceId())
	case m.GetRole().GetConfig() != nil:
		return invalid("a role takes no config: each has full access")
	case election != nil && slices.ContainsFunc(s.joined, inUse):
		return invalid("another controller has this election id")
	}
	before, highest := s.primary(role), s.highest[role]
	c.role, c.election = role, election
	if !joined {
		s.joined = append(s.joined, c)
	}
	if compare(election, highest) > 0 {
		if s.highest == nil {
			s.highest = map[string]*p4v1.Uint128{}
		}
		s.highest[role] = election
	}
	if s.primary(role) != before || s.highest[role] != highest {
		s.announce(role, device)
	} else {
		s.advise(c, device)
	}
	return nil
}

func (s *streams) leave(c *controller, device uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.joined = slices.DeleteFunc(s.joined, func(o *controller) bool { return o == c })
	if s.isPrimary(c) {
		s.announce(c.role, device)
	}
}

func (s *streams) announce(role string, device uint64) {
	for _, c := range s.joined {
		if c.role == role {
			s.advise(c, device)
		}
	}
}

// advise tells c where it stands.
func (s *streams) advise(c *controller, device uint64) {
	standing := status.New(codes.AlreadyExists, "another controller is primary")
	switch s.primary(c.role) {
	case c:
		standing = status.New(codes.OK, "")
	case nil:
		standing = status.New(codes.NotFound, "no controller is primary")
	}
	m := &p4v1.MasterArbitrationUpdate{DeviceId: device, ElectionId: s.highest[c.role], Status: standing.Proto()}
	if c.role != "" {
		m.Role = &p4v1.Role{Name: c.role}
	}
	c.post(&p4v1.StreamMessageResponse{Update: &p4v1.StreamMessageResponse_Arbitration{Arbitration: m}})
}

// post never blocks, and never loses the result of an election.
func (c *controller) post(m *p4v1.StreamMessageResponse) bool {
	if len(c.outbox) >= backlog && m.GetArbitration() == nil {
		return false
	}
	c.outbox = append(c.outbox, m)
	select {
	case c.wake <- struct{}{}:
	default:
	}
	return true
}

// notify sends m to the primary of each role, and reports whether any took it.
func (s *streams) notify(m *p4v1.StreamMessageResponse) (taken bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range s.joined {
		if s.isPrimary(c) && c.post(m) {
			taken = true
		}
	}
	return taken
}

func (s *streams) locked(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f()
}

func (v service) StreamChannel(stream p4v1.P4Runtime_StreamChannelServer) error {
	s, c := v.s, &controller{wake: make(chan struct{}, 1)}
	ended := make(chan error, 1)
	go func() {
		var err error
		for err == nil {
			var m *p4v1.StreamMessageRequest
			if m, err = stream.Recv(); err == nil {
				err = s.receive(c, m)
			}
		}
		s.streams.leave(c, s.options.DeviceID)
		ended <- err
	}()
	var end error
	for end == nil {
		select {
		case <-c.wake:
		case end = <-ended:
		}
		var outbox []*p4v1.StreamMessageResponse
		s.streams.locked(func() { outbox, c.outbox = c.outbox, nil })
		for _, m := range outbox {
			if err := stream.Send(m); err != nil {
				return err
			}
		}
	}
	if errors.Is(end, io.EOF) {
		return nil
	}
	return end
}

// receive returns an error to end the stream. Lesser ones are reported on it.
func (s *Server) receive(c *controller, m *p4v1.StreamMessageRequest) error {
	if m.GetArbitration() != nil {
		return s.streams.arbitrate(c, m.GetArbitration(), s.options.DeviceID)
	}
	var err error
	s.streams.locked(func() {
		if !s.streams.isPrimary(c) {
			err = denied("only the primary controller may send this")
		}
	})
	report := new(p4v1.StreamError)
	switch {
	case m.GetPacket() != nil:
		report.Details = &p4v1.StreamError_PacketOut{PacketOut: &p4v1.PacketOutError{PacketOut: m.GetPacket()}}
		if err == nil {
			err = s.packetOut(m.GetPacket())
		}
	case m.GetDigestAck() != nil:
		report.Details = &p4v1.StreamError_DigestListAck{DigestListAck: &p4v1.DigestListAckError{DigestListAck: m.GetDigestAck()}}
		if err == nil {
			err = s.acknowledge(m.GetDigestAck())
		}
	default:
		report.Details = &p4v1.StreamError_Other{Other: &p4v1.StreamOtherError{Other: m.GetOther()}}
		err = unimplemented("the message is not an arbitration, a packet or an acknowledgement")
	}
	if result := outcome(err); result.GetCanonicalCode() != 0 {
		report.CanonicalCode, report.Message = result.GetCanonicalCode(), result.GetMessage()
		s.streams.locked(func() { c.post(&p4v1.StreamMessageResponse{Update: &p4v1.StreamMessageResponse_Error{Error: report}}) })
	}
	return nil
}
