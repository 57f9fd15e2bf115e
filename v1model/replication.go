package v1model

import (
	"fmt"
	"maps"
	"slices"
)

// SetCloneSession creates or replaces a clone session. Its ID is from 0 to 32,767.
func (s *Switch) SetCloneSession(id uint32, replicas []Replica) error {
	if id > 0x7fff {
		return fmt.Errorf("%w: clone session %d is not from 0 to 32767", ErrInvalid, id)
	}
	s.sessions[id] = slices.Clone(replicas)
	return nil
}

// SetMulticastGroup creates or replaces a multicast group. Its ID is from 1 to 65,535.
func (s *Switch) SetMulticastGroup(id uint32, replicas []Replica) error {
	if id == 0 || id > 0xffff {
		return fmt.Errorf("%w: multicast group %d is not from 1 to 65535", ErrInvalid, id)
	}
	s.groups[id] = slices.Clone(replicas)
	return nil
}

func remove(from map[uint32][]Replica, kind string, id uint32) error {
	if _, ok := from[id]; !ok {
		return fmt.Errorf("%s %d: %w", kind, id, ErrNotFound)
	}
	delete(from, id)
	return nil
}

// DeleteCloneSession removes a clone session.
func (s *Switch) DeleteCloneSession(id uint32) error { return remove(s.sessions, "clone session", id) }

// DeleteMulticastGroup removes a multicast group.
func (s *Switch) DeleteMulticastGroup(id uint32) error {
	return remove(s.groups, "multicast group", id)
}

// CloneSession returns the replicas of a clone session.
func (s *Switch) CloneSession(id uint32) ([]Replica, bool) {
	replicas, ok := s.sessions[id]
	return slices.Clone(replicas), ok
}

// MulticastGroup returns the replicas of a multicast group.
func (s *Switch) MulticastGroup(id uint32) ([]Replica, bool) {
	replicas, ok := s.groups[id]
	return slices.Clone(replicas), ok
}

// CloneSessions lists the IDs of the clone sessions, in order.
func (s *Switch) CloneSessions() []uint32 { return slices.Sorted(maps.Keys(s.sessions)) }

// MulticastGroups lists the IDs of the multicast groups, in order.
func (s *Switch) MulticastGroups() []uint32 { return slices.Sorted(maps.Keys(s.groups)) }
