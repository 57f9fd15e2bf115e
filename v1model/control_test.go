package v1model_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/weft-lab/weft/v1model"
)

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestReplicationIsReadBackAndDeleted(t *testing.T) {
	bothWays(t, "paths", v1model.Config{}, func(t *testing.T, s *v1model.Switch) {
		replicas := []v1model.Replica{{Port: 3, Instance: 1}, {Port: 2}}
		fails(t, s.SetCloneSession(1<<15, replicas), v1model.ErrInvalid)
		fails(t, s.SetMulticastGroup(0, replicas), v1model.ErrInvalid)
		for _, id := range []uint32{9, 5} {
			must(t, s.SetCloneSession(id, replicas))
			must(t, s.SetMulticastGroup(id+1, replicas[:1]))
		}
		session, _ := s.CloneSession(5)
		group, _ := s.MulticastGroup(6)
		equal(t, [][]v1model.Replica{session, group}, [][]v1model.Replica{replicas, replicas[:1]})
		equal(t, [][]uint32{s.CloneSessions(), s.MulticastGroups()}, [][]uint32{{5, 9}, {6, 10}})

		const cloned = "02 00 00 00 00 00 0000"
		equal(t, s.Ingress(packet(cloned), 0, 0), v1model.Result{Port: 1, Copies: true})
		var ports []uint16
		for c, ok := s.TakeCopy(); ok && c.Frame.Copy; c, ok = s.TakeCopy() {
			ports = append(ports, c.Port)
		}
		equal(t, ports, []uint16{3, 2})
		must(t, s.DeleteCloneSession(5))
		must(t, s.DeleteMulticastGroup(6))
		fails(t, s.DeleteMulticastGroup(6), v1model.ErrNotFound)
		equal(t, s.Ingress(packet(cloned), 0, 0), v1model.Result{Port: 1})
	})
}

func TestWhatIsWrittenIsReadBack(t *testing.T) {
	bothWays(t, "tables", v1model.Config{}, func(t *testing.T, s *v1model.Switch) {
		padded := func(n byte) v1model.Call {
			return v1model.Call{Action: "set", Args: [][]byte{append(make([]byte, 9), n)}}
		}
		must(t, s.InsertMember("selector", v1model.Member{ID: 4, Call: set(7)}))
		must(t, s.InsertGroup("selector", v1model.Group{ID: 2, Members: []uint32{4, 4}}))
		must(t, s.Insert("trie", v1model.Entry{Match: []v1model.Match{{Value: []byte{0, 10, 1, 2, 3}, PrefixLen: 15}}, Call: set(1)}))
		members, _ := s.Members("selector")
		groups, _ := s.Groups("selector")
		entries, _ := s.Entries("trie")
		fixed, _ := s.Default("fixed")
		equal(t, members, []v1model.Member{{ID: 4, Call: padded(7)}})
		equal(t, groups, []v1model.Group{{ID: 2, Members: []uint32{4, 4}}})
		equal(t, entries, []v1model.Entry{{Match: []v1model.Match{{Value: []byte{10, 0, 0, 0}, PrefixLen: 15}}, Call: padded(1)}})
		equal(t, fixed, v1model.Entry{Call: padded(1), Const: true})
	})
}

func TestAProgramDescribesItsArrays(t *testing.T) {
	p, both := fixture(t, "externs"), v1model.Access{Reads: true, Writes: true}
	equal(t, p.Registers(), []v1model.RegisterInfo{{Name: "wide", Width: 96, Size: 4, Ingress: both}, {Name: "narrow", Width: 12, Size: 100000, Ingress: both}})
	equal(t, append(p.Counters(), p.Meters()...), []v1model.ArrayInfo{{Name: "seen", Size: 4}, {Name: "rate", Size: 4}})
}
