package server

import (
	"math"

	p4v1 "github.com/p4lang/p4runtime/go/p4/v1"
	"google.golang.org/protobuf/proto"

	"github.com/weft-lab/weft/p4rt/internal/schema"
	"github.com/weft-lab/weft/v1model"
)

const (
	maxPort    = 511        // v1model's ports have 9 bits
	sdnPortCPU = 0xfffffffd // P4Runtime's name for the CPU port
)

var errReplicationKind = invalid("the entry is neither a clone session nor a multicast group")

func (p *pipeline) writeReplication(op p4v1.Update_Type, m *p4v1.PacketReplicationEngineEntry) error {
	switch {
	case m.GetCloneSessionEntry() != nil:
		return p.writeSession(op, proto.CloneOf(m.GetCloneSessionEntry()))
	case m.GetMulticastGroupEntry() != nil:
		return p.writeMulticast(op, proto.CloneOf(m.GetMulticastGroupEntry()))
	}
	return errReplicationKind
}

func (p *pipeline) writeSession(op p4v1.Update_Type, m *p4v1.CloneSessionEntry) error {
	id, last := m.GetSessionId(), uint32(math.MaxInt16)
	if p.strict == Stratum {
		last = 1015
	}
	if id == 0 || id > last {
		return invalid("clone sessions have ids from 1 to %d", last)
	}
	err := checkPresence(op, p.sessions[id] != nil, "clone session", id)
	if err != nil {
		return err
	}
	if op == remove {
		delete(p.sessions, id)
		return p.program(func(sw *v1model.Switch) error { return sw.DeleteCloneSession(id) })
	}
	replicas, err := p.parseReplicas(m.GetReplicas())
	switch {
	case err != nil:
		return err
	case m.GetClassOfService() != 0 || m.GetPacketLengthBytes() != 0:
		return unimplemented("a clone session has no class of service and does not truncate")
	case p.strict == Stratum && (len(replicas) != 1 || replicas[0].Instance != 0):
		return invalid("a clone session of Stratum has one replica, with instance 0")
	}
	if err = p.program(func(sw *v1model.Switch) error { return sw.SetCloneSession(id, replicas) }); err == nil {
		p.sessions[id] = m
	}
	return err
}

func (p *pipeline) writeMulticast(op p4v1.Update_Type, m *p4v1.MulticastGroupEntry) error {
	id := m.GetMulticastGroupId()
	if id == 0 || id > math.MaxUint16 {
		return invalid("multicast groups have ids from 1 to %d", math.MaxUint16)
	}
	err := checkPresence(op, p.groups[id] != nil, "multicast group", id)
	if err != nil {
		return err
	}
	if op == remove {
		delete(p.groups, id)
		return p.program(func(sw *v1model.Switch) error { return sw.DeleteMulticastGroup(id) })
	}
	replicas, err := p.parseReplicas(m.GetReplicas())
	if err != nil {
		return err
	}
	if err = p.program(func(sw *v1model.Switch) error { return sw.SetMulticastGroup(id, replicas) }); err == nil {
		p.groups[id] = m
	}
	return err
}

// program passes on to the switch, if there is one, a change to what the pipeline itself records.
func (p *pipeline) program(change func(*v1model.Switch) error) error {
	if p.sw == nil {
		return nil
	}
	return change(p.sw)
}

// parsePort makes sure that a port given as bytes exists.
func (p *pipeline) parsePort(b []byte) (uint16, error) {
	port, cpu := schema.Uint(b), p.server.options.CPUPort
	switch {
	case len(b) == 0 || schema.BitLen(b) > 32:
		return 0, invalid("a port is empty, or has more than 32 bits")
	case port == sdnPortCPU && cpu != 0:
		return cpu, nil
	case port > maxPort:
		return 0, invalid("there is no port %d", port)
	}
	return uint16(port), nil
}

func portBytes(port uint32) []byte {
	return []byte{byte(port >> 24), byte(port >> 16), byte(port >> 8), byte(port)}
}

// parseReplicas also makes the ports of list canonical.
func (p *pipeline) parseReplicas(list []*p4v1.Replica) ([]v1model.Replica, error) {
	replicas, seen := make([]v1model.Replica, len(list)), map[v1model.Replica]bool{}
	for i, r := range list {
		var b []byte
		switch kind := r.GetPortKind().(type) {
		case *p4v1.Replica_EgressPort:
			b = portBytes(kind.EgressPort) //nolint:staticcheck // Most clients still send it.
		case *p4v1.Replica_Port:
			if p.strict == Stratum {
				return nil, invalid("Stratum reads a replica's port from egress_port only")
			}
			b, kind.Port = kind.Port, schema.Canonical(kind.Port)
		default: // Before 1.4, egress_port was a plain field, which is not sent if it is 0.
			b = []byte{0}
		}
		port, err := p.parsePort(b)
		replicas[i] = v1model.Replica{Port: port, Instance: uint16(r.GetInstance())}
		switch {
		case err != nil:
			return nil, err
		case len(r.GetBackupReplicas()) > 0:
			return nil, unimplemented("a replica has no backups")
		case r.GetInstance() > math.MaxUint16:
			return nil, invalid("instance %d has more than 16 bits", r.GetInstance())
		case seen[replicas[i]]:
			return nil, invalid("port %d has instance %d twice", port, r.GetInstance())
		}
		seen[replicas[i]] = true
	}
	return replicas, nil
}

func (p *pipeline) readReplication(m *p4v1.PacketReplicationEngineEntry, out *results) error {
	switch m.GetType().(type) {
	case *p4v1.PacketReplicationEngineEntry_CloneSessionEntry:
		readStored(p.sessions, m.GetCloneSessionEntry().GetSessionId(), out)
	case *p4v1.PacketReplicationEngineEntry_MulticastGroupEntry:
		readStored(p.groups, m.GetMulticastGroupEntry().GetMulticastGroupId(), out)
	default:
		return errReplicationKind
	}
	return nil
}
