package v1model

import (
	"fmt"
	"maps"
	"slices"

	"github.com/weft-lab/weft/v1model/internal/model"
)

type profile struct {
	*model.Profile
	members map[uint32]*member
	groups  map[uint32]*group
}

type member struct {
	Call
	references int
}

type group struct {
	members    []uint32 // as given
	sorted     []uint32
	references int
}

// A target is the member or group that an entry names, if set.
type target struct {
	id           uint32
	isGroup, set bool
}

// references returns the count of what refers to a member or a group, or nil if there is no such thing.
func (p *profile) references(t target) *int {
	if g := p.groups[t.id]; t.isGroup && g != nil {
		return &g.references
	}
	if m := p.members[t.id]; !t.isGroup && m != nil {
		return &m.references
	}
	return nil
}

// resolve writes into the row at an offset the action of its member, or of the one in its group that the hash picks.
func (t *table) resolve(offset int, hash uint64) {
	row := offset / t.plan.Stride
	id, action := t.entries[row].id, -1
	if t.entries[row].isGroup {
		members := t.profile.groups[id].sorted
		if len(members) == 0 {
			t.writeRow(t.row(row), action, nil)
			return
		}
		id = members[hash%uint64(len(members))]
	}
	call := t.profile.members[id].Call
	action, err := checkCall(t.Table, call)
	if err != nil { // the action belongs to another table of the profile
		action, call.Args = -1, nil
	}
	t.writeRow(t.row(row), action, call.Args)
}

func (s *Switch) profile(name string) (*profile, error) {
	if p := s.profiles[name]; p != nil {
		return p, nil
	}
	return nil, fmt.Errorf("action profile %s: %w", name, ErrNotFound)
}

// presence checks that a member or a group is there, or that it is not.
func (p *profile) presence(t target, want bool) error {
	kind := "member"
	if t.isGroup {
		kind = "group"
	}
	switch there := p.references(t) != nil; {
	case there && !want:
		return fmt.Errorf("%s %d of %s: %w", kind, t.id, p.Name, ErrExists)
	case !there && want:
		return fmt.Errorf("%s %d of %s: %w", kind, t.id, p.Name, ErrNotFound)
	}
	return nil
}

func (s *Switch) profileWith(name string, t target, there bool) (*profile, error) {
	p, err := s.profile(name)
	if err != nil {
		return nil, err
	}
	return p, p.presence(t, there)
}

func (s *Switch) putMember(name string, m Member, replace bool) error {
	p, err := s.profileWith(name, target{id: m.ID}, replace)
	if err != nil {
		return err
	}
	err = fmt.Errorf("%w: no table uses %s", ErrInvalid, name)
	for _, t := range s.program.plan.Tables {
		if t.Profile != p.Profile {
			continue
		}
		var action int
		if action, err = checkCall(t, m.Call); err != nil {
			continue
		}
		call := Call{Action: m.Action}
		for i, param := range t.Actions[action].Params {
			value, _ := fit(nil, m.Args[i], param.Width)
			call.Args = append(call.Args, value)
		}
		if !replace && p.Size > 0 && len(p.members) >= p.Size {
			return fmt.Errorf("action profile %s is %w, with %d members", name, ErrFull, p.Size)
		} else if !replace {
			p.members[m.ID] = new(member)
		}
		p.members[m.ID].Call = call
		return nil
	}
	return err
}

// InsertMember adds a member to an action profile or selector.
func (s *Switch) InsertMember(profile string, m Member) error { return s.putMember(profile, m, false) }

// ModifyMember changes a member's action.
func (s *Switch) ModifyMember(profile string, m Member) error { return s.putMember(profile, m, true) }

// DeleteMember removes a member that no entry or group refers to.
func (s *Switch) DeleteMember(profile string, id uint32) error {
	p, err := s.profileWith(profile, target{id: id}, true)
	if err != nil {
		return err
	}
	if p.members[id].references > 0 {
		return fmt.Errorf("member %d of %s is %w", id, profile, ErrInUse)
	}
	delete(p.members, id)
	return nil
}

// Members lists the members in order of ID.
func (s *Switch) Members(profile string) (members []Member, err error) {
	p, err := s.profile(profile)
	if err != nil {
		return nil, err
	}
	for _, id := range slices.Sorted(maps.Keys(p.members)) {
		m := Member{id, Call{Action: p.members[id].Action}}
		for _, arg := range p.members[id].Args {
			m.Args = append(m.Args, slices.Clone(arg))
		}
		members = append(members, m)
	}
	return members, nil
}

func (s *Switch) putGroup(name string, g Group, replace bool) error {
	p, err := s.profileWith(name, target{id: g.ID, isGroup: true}, replace)
	if err != nil {
		return err
	}
	if p.Hash == nil {
		return fmt.Errorf("%w: %s is not a selector, and has no groups", ErrInvalid, name)
	}
	for _, id := range g.Members {
		if err := p.presence(target{id: id}, true); err != nil {
			return err
		}
	}
	if !replace {
		p.groups[g.ID] = new(group)
	}
	p.fill(p.groups[g.ID], g.Members)
	return nil
}

func (p *profile) fill(g *group, members []uint32) {
	for _, id := range g.members {
		p.members[id].references--
	}
	for _, id := range members {
		p.members[id].references++
	}
	g.members, g.sorted = slices.Clone(members), slices.Sorted(slices.Values(members))
}

// InsertGroup adds a group to a selector. A packet gets the member whose rank by ID is the hash modulo their number.
func (s *Switch) InsertGroup(profile string, g Group) error { return s.putGroup(profile, g, false) }

// ModifyGroup replaces a group's members.
func (s *Switch) ModifyGroup(profile string, g Group) error { return s.putGroup(profile, g, true) }

// DeleteGroup removes a group that no entry refers to.
func (s *Switch) DeleteGroup(profile string, id uint32) error {
	p, err := s.profileWith(profile, target{id: id, isGroup: true}, true)
	if err != nil {
		return err
	}
	if p.groups[id].references > 0 {
		return fmt.Errorf("group %d of %s is %w", id, profile, ErrInUse)
	}
	p.fill(p.groups[id], nil)
	delete(p.groups, id)
	return nil
}

// Groups lists the groups in order of ID.
func (s *Switch) Groups(profile string) (groups []Group, err error) {
	p, err := s.profile(profile)
	if err != nil {
		return nil, err
	}
	for _, id := range slices.Sorted(maps.Keys(p.groups)) {
		groups = append(groups, Group{id, slices.Clone(p.groups[id].members)})
	}
	return groups, nil
}
