package server

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	configv1 "github.com/p4lang/p4runtime/go/p4/config/v1"
	p4v1 "github.com/p4lang/p4runtime/go/p4/v1"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/weft-lab/weft/p4rt"
	"github.com/weft-lab/weft/p4rt/internal/schema"
	"github.com/weft-lab/weft/v1model"
)

// A pipeline is a program with its forwarding state. Table entries and arrays live in the device alone.
// The rest is kept here as it was written, because the engine holds less than P4Runtime must read back.
type pipeline struct {
	*schema.Objects
	server *Server
	strict Dialect
	config *p4v1.ForwardingPipelineConfig
	device device
	sw     *v1model.Switch // the device, unless that is only memory
	now    uint64          // in ticks, at the last Poll

	notes     map[string]note // by entryKey
	profiles  map[uint32]*profile
	sessions  map[uint32]*p4v1.CloneSessionEntry
	groups    map[uint32]*p4v1.MulticastGroupEntry
	valueSets map[uint32]*p4v1.ValueSetEntry
	digests   map[uint32]*digest
	ageing    bool   // a table has idle timeouts
	nextSweep uint64 // for idle entries, in ticks
}

func (s *Server) newPipeline(info *p4rt.Info, program *v1model.Program) (*pipeline, error) {
	if info.Proto() == nil || program == nil && s.options.Strict == 0 {
		return nil, errors.New("a pipeline needs a P4Info and a program")
	}
	p := &pipeline{
		Objects: (*schema.Index)(info).Objects(), server: s, strict: s.options.Strict,
		notes:     map[string]note{},
		profiles:  map[uint32]*profile{},
		sessions:  map[uint32]*p4v1.CloneSessionEntry{},
		groups:    map[uint32]*p4v1.MulticastGroupEntry{},
		valueSets: map[uint32]*p4v1.ValueSetEntry{},
		digests:   map[uint32]*digest{},
	}
	for _, decl := range p.Profiles.All {
		p.profiles[decl.ID] = newProfile(p, decl)
	}
	p.ageing = slices.ContainsFunc(p.Tables.All, ages)
	if program == nil {
		p.device = newMemory(p.Objects)
		return p, nil
	}
	if err := agree(p.Objects, program); err != nil {
		return nil, fmt.Errorf("the P4Info is not this program's: %w", err)
	}
	var err error
	p.sw, err = v1model.New(program, s.options.Switch)
	p.device = p.sw
	return p, err
}

var kinds = map[configv1.MatchField_MatchType]v1model.MatchKind{
	configv1.MatchField_EXACT:    v1model.Exact,
	configv1.MatchField_LPM:      v1model.LPM,
	configv1.MatchField_TERNARY:  v1model.Ternary,
	configv1.MatchField_OPTIONAL: v1model.Ternary,
	configv1.MatchField_RANGE:    v1model.Range,
}

// agree checks that the program has what the P4Info declares, with keys and parameters in the same order.
func agree(o *schema.Objects, program *v1model.Program) error {
	sameKey := func(f schema.Field, k v1model.KeyInfo) bool {
		kind, known := kinds[f.Kind]
		return known && kind == k.Kind && (f.Width == k.Width || f.Translated)
	}
	sameParam := func(f schema.Field, p v1model.ParamInfo) bool {
		return f.Name == p.Name && (f.Width == p.Width || f.Translated)
	}
	for _, t := range o.Tables.All {
		own, ok := program.Table(t.Name)
		if !ok {
			return fmt.Errorf("the program has no table %s", t.Name)
		}
		if !slices.EqualFunc(t.Keys, own.Keys, sameKey) {
			return fmt.Errorf("the keys of table %s differ", t.Name)
		}
		for _, a := range t.Actions.All {
			i := slices.IndexFunc(own.Actions, func(x v1model.ActionInfo) bool { return x.Name == a.Name })
			if i < 0 || !slices.EqualFunc(a.Params, own.Actions[i].Params, sameParam) {
				return fmt.Errorf("action %s of table %s differs", a.Name, t.Name)
			}
		}
	}
	var registers []v1model.ArrayInfo
	for _, r := range program.Registers() {
		registers = append(registers, v1model.ArrayInfo{Name: r.Name, Size: r.Size})
	}
	return errors.Join(
		sameArrays("counter", o.Counters.All, program.Counters()),
		sameArrays("meter", o.Meters.All, program.Meters()),
		sameArrays("register", o.Registers.All, registers))
}

// sameArrays lets an array be missing, as p4c may drop from the JSON one that the program never uses.
func sameArrays(kind string, declared []*schema.Array, own []v1model.ArrayInfo) error {
	for _, a := range declared {
		for _, b := range own {
			if a.Name == b.Name && a.Size != b.Size {
				return fmt.Errorf("%s %s has %d cells, not %d", kind, a.Name, b.Size, a.Size)
			}
		}
	}
	return nil
}

// verify builds a pipeline without touching the server, so the data plane need not wait for it.
func (s *Server) verify(config *p4v1.ForwardingPipelineConfig) (*pipeline, error) {
	if config.GetP4Info() == nil {
		return nil, errors.New("the config has no P4Info")
	}
	config = proto.CloneOf(config)
	info, err := p4rt.NewInfo(config.GetP4Info())
	if err != nil {
		return nil, err
	}
	var program *v1model.Program
	if s.options.Strict != 0 {
		err = s.options.Strict.checkConfig(config.GetP4DeviceConfig())
	} else {
		program, err = v1model.Load(unwrap(config.GetP4DeviceConfig()))
	}
	if err != nil {
		return nil, fmt.Errorf("device config: %w", err)
	}
	p, err := s.newPipeline(info, program)
	if err != nil {
		return nil, err
	}
	p.config = config
	return p, nil
}

func (s *Server) commit(p *pipeline) {
	s.current = p
	s.running.Store(p)
	if s.options.OnPipeline != nil && p.sw != nil {
		s.options.OnPipeline(p.sw)
	}
}

func (s *Server) setPipeline(r *p4v1.SetForwardingPipelineConfigRequest) error {
	var p *pipeline
	if r.GetAction() != p4v1.SetForwardingPipelineConfigRequest_COMMIT {
		var err error
		if p, err = s.verify(r.GetConfig()); err != nil {
			return invalid("%v", err)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch r.GetAction() {
	case p4v1.SetForwardingPipelineConfigRequest_VERIFY:
	case p4v1.SetForwardingPipelineConfigRequest_VERIFY_AND_SAVE:
		s.current = p
	case p4v1.SetForwardingPipelineConfigRequest_VERIFY_AND_COMMIT:
		s.commit(p)
	case p4v1.SetForwardingPipelineConfigRequest_COMMIT:
		if r.GetConfig() != nil {
			return invalid("COMMIT takes no config")
		}
		if s.current == s.running.Load() {
			return notFound("no config is saved")
		}
		s.commit(s.current)
	case p4v1.SetForwardingPipelineConfigRequest_RECONCILE_AND_COMMIT:
		if old := s.running.Load(); old != nil {
			if err := p.inherit(old); err != nil {
				return invalid("the forwarding state does not fit the new program: %s", status.Convert(err).Message())
			}
		}
		s.commit(p)
	default:
		return invalid("the request has no action")
	}
	return nil
}

func (s *Server) getPipeline(r *p4v1.GetForwardingPipelineConfigRequest) (*p4v1.ForwardingPipelineConfig, error) {
	s.mu.Lock()
	p := s.current
	s.mu.Unlock()
	if p == nil {
		if s.options.Strict == BFSwitchd {
			return nil, errNoPipeline
		}
		return nil, nil
	}
	config := &p4v1.ForwardingPipelineConfig{Cookie: p.config.GetCookie()}
	switch r.GetResponseType() {
	case p4v1.GetForwardingPipelineConfigRequest_ALL:
		config = p.config
	case p4v1.GetForwardingPipelineConfigRequest_P4INFO_AND_COOKIE:
		config.P4Info = p.config.GetP4Info()
	case p4v1.GetForwardingPipelineConfigRequest_DEVICE_CONFIG_AND_COOKIE:
		config.P4DeviceConfig = p.config.GetP4DeviceConfig()
	case p4v1.GetForwardingPipelineConfigRequest_COOKIE_ONLY:
	default:
		return nil, invalid("unknown response type %d", r.GetResponseType())
	}
	return proto.CloneOf(config), nil
}

var errNoPipeline = status.Error(codes.FailedPrecondition, "the device has no pipeline")

// inherit copies old's forwarding state, by reading it and writing it again.
// Counters, meters and registers carry over only if they still exist.
func (p *pipeline) inherit(old *pipeline) error {
	if p.sw == nil {
		return unimplemented("no program is running")
	}
	p.now = old.now
	p.sw.Expired(p.now) // sets its clock
	var err error
	replay := func(op p4v1.Update_Type, filter proto.Message) {
		var list results
		if err == nil {
			err = old.read(entity(filter), &list)
		}
		for _, e := range list {
			if err == nil && !e.GetTableEntry().GetIsConst() {
				err = p.update(&p4v1.Update{Type: op, Entity: e})
			}
		}
	}
	replay(insert, &p4v1.ActionProfileMember{})
	replay(insert, &p4v1.ActionProfileGroup{})
	replay(insert, &p4v1.TableEntry{CounterData: &p4v1.CounterData{}, MeterConfig: &p4v1.MeterConfig{}})
	for _, t := range old.Tables.All {
		if _, written := old.notes[defaultKey(t)]; written {
			replay(modify, &p4v1.TableEntry{TableId: t.ID, IsDefaultAction: true})
		}
	}
	replay(insert, &p4v1.CloneSessionEntry{})
	replay(insert, &p4v1.MulticastGroupEntry{})
	replay(insert, &p4v1.DigestEntry{})
	for _, id := range sortedKeys(old.valueSets) {
		replay(modify, &p4v1.ValueSetEntry{ValueSetId: id})
	}
	for _, a := range old.Counters.All {
		if p.Counters.ID(a.ID) != nil {
			replay(modify, &p4v1.CounterEntry{CounterId: a.ID})
		}
	}
	for _, a := range old.Meters.All {
		if p.Meters.ID(a.ID) != nil {
			replay(modify, &p4v1.MeterEntry{MeterId: a.ID})
		}
	}
	for _, a := range old.Registers.All {
		if p.Registers.ID(a.ID) != nil {
			replay(modify, &p4v1.RegisterEntry{RegisterId: a.ID})
		}
	}
	return err
}

func sortedKeys[V any](m map[uint32]V) []uint32 { return slices.Sorted(maps.Keys(m)) }
