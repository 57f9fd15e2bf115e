package p4rt_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"slices"
	"testing"

	p4v1 "github.com/p4lang/p4runtime/go/p4/v1"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"github.com/weft-lab/weft/p4rt"
	"github.com/weft-lab/weft/p4rt/server"
	"github.com/weft-lab/weft/v1model"
)

func TestParseInfo(t *testing.T) {
	text, json := must(os.ReadFile("testdata/features.txtpb")), must(protojson.Marshal(info.Proto()))
	windows := func(b []byte) []byte {
		return append([]byte("\ufeff\r\n"), bytes.ReplaceAll(b, []byte("\n"), []byte("\r\n"))...)
	}
	for name, data := range map[string][]byte{
		"binary": must(proto.Marshal(info.Proto())), "JSON": json, "text from Windows": windows(text), "JSON from Windows": windows(json),
		"text with carriage returns": bytes.ReplaceAll(text, []byte("\n"), []byte("\r")),
	} {
		if got, err := p4rt.ParseInfo(data); err != nil || !proto.Equal(got.Proto(), info.Proto()) {
			t.Errorf("%s reads differently: %v", name, err)
		}
	}
	for data, want := range map[string]string{
		"":                   "not a P4Info",
		string(program):      "not a P4Info",
		"\xff\xfet\x00":      "UTF-16",
		"tables {\n size: x": "line 2",
		`tables { preamble { id: 1 name: "t" } action_refs { id: 9 } }`:                   "action 9",
		`tables { preamble { id: 1 name: "t" } } tables { preamble { id: 1 name: "u" } }`: "same id",
	} {
		_, err := p4rt.ParseInfo([]byte(data))
		wantError(t, err, want)
	}
}

func FuzzParseInfo(f *testing.F) {
	f.Add(must(os.ReadFile("testdata/features.txtpb")))
	f.Add(must(proto.Marshal(info.Proto())))
	f.Fuzz(func(t *testing.T, data []byte) {
		got, err := p4rt.ParseInfo(data)
		if err != nil {
			return
		}
		s := server.New(server.Options{Strict: server.Stratum})
		check(t, s.Load(got, nil))
		_, _ = p4rt.NewClient(s.Local(), got, 0).Sync(t.Context(), routes(1)) // It may fail, but not panic.
	})
}

func TestMistakesAreNamedAndNothingIsSent(t *testing.T) {
	edit := func(change func(*p4rt.Entry)) p4rt.Entity {
		e := route(0, 8, 1)
		change(&e)
		return e
	}
	acl := func(priority int32, m p4rt.Match) p4rt.Entity {
		return p4rt.Entry{Table: "acl", Priority: priority, Match: m, Action: "police", Args: p4rt.Args{"mark": 1}}
	}
	c, r := local(t)
	for want, e := range map[string]p4rt.Entity{
		`no table "rote" (it has In.params, `: edit(func(e *p4rt.Entry) { e.Table = "rote" }),
		`no table ""`:                         p4rt.Default{},
		`no action "rewrite"`:                 edit(func(e *p4rt.Entry) { e.Action = "rewrite" }),
		`no key "src" (it has dst)`:           edit(func(e *p4rt.Entry) { e.Match["src"] = p4rt.Exact(1) }),
		`no parameter "prot" (it has port)`:   edit(func(e *p4rt.Entry) { e.Args = p4rt.Args{"prot": 1} }),
		"argument port is missing":            edit(func(e *p4rt.Entry) { e.Args = nil }),
		"argument port is given twice":        edit(func(e *p4rt.Entry) { e.WideArgs = map[string][]byte{"port": {1}} }),
		"key dst is lpm, not exact":           edit(func(e *p4rt.Entry) { e.Match["dst"] = p4rt.Exact(1) }),
		"takes no priority":                   edit(func(e *p4rt.Entry) { e.Priority = 1 }),
		"route[dst=0x0/8] -> forward(port=512): 512 is too wide for port, which has 9 bits": route(0, 8, 512),
		"0x100000000 is too wide for dst, which has 32 bits":                                route(1<<32, 8, 1),
		"from 0 to its 32 bits":       route(0, 33, 1),
		"priority must be above 0":    acl(0, nil),
		"range of kind is empty":      acl(1, p4rt.Match{"kind": p4rt.Range(2, 1)}),
		"too wide for flow":           acl(1, p4rt.Match{"flow": p4rt.Ternary(0, 1<<16)}),
		"exact key wide is missing":   p4rt.Entry{Table: "neighbours"},
		"takes only a default action": p4rt.Entry{Table: "params"},
		"id 0 is reserved":            p4rt.CloneSession{},
		"is nil":                      nil,
	} {
		wantError(t, c.Install(t.Context(), route(0, 0, 1), e), want)
		wantError(t, info.Check(e), want)
	}
	for want, list := range map[string][]p4rt.Entity{
		"same key": {route(0x0a000001, 8, 1), route(0x0a000002, 8, 2)},
		"constant": {p4rt.Default{Table: "acl", Action: "NoAction"}},
	} {
		_, err := c.Sync(t.Context(), list)
		wantError(t, err, want)
	}
	_, err := c.Counter(t.Context(), "nope")
	wantError(t, err, `no indexed counter "nope"`)
	_, err = c.Register(t.Context(), "")
	wantError(t, err, `no register ""`)
	same(t, len(r.batches), 0)
}

func TestPlanMakesBeforeItBreaks(t *testing.T) {
	c, r := local(t)
	check(t, c.Install(t.Context(), route(1<<24, 8, 1), route(2<<24, 8, 1), neighbour(1), neighbour(2),
		p4rt.CloneSession{ID: 1, Port: 1}, p4rt.Default{Table: "params", Action: "set_mark", Args: p4rt.Args{"mark": 1}}))
	r.batches = nil
	plan, err := c.Sync(t.Context(), []p4rt.Entity{
		route(2<<24, 8, 2), neighbour(2), neighbour(3), route(3<<24, 8, 1), p4rt.MulticastGroup{ID: 1, Ports: []uint32{1}}})
	check(t, err)
	same(t, plan.String(), `insert multicast group 1 -> ports [1]
modify route[dst=0x2000000/8] -> forward(port=2)
insert route[dst=0x3000000/8] -> forward(port=1)
delete In.neighbours[wide=1] -> In.rewrite(wide=1)
insert neighbours[wide=3] -> rewrite(wide=3)
delete In.params[default] -> In.set_mark(mark=1)
delete In.route[dst=0x1000000/8] -> In.forward(port=1)
delete clone session 1 -> port 1
`)
	same(t, r.batches, []int{1, 2, 1, 1, 1, 1, 1})
}

func TestSyncConvergesEvenIfCutShort(t *testing.T) {
	c, r := local(t)
	rapid.Check(t, func(rt *rapid.T) {
		small := func() uint64 { return rapid.Uint64Range(1, 3).Draw(rt, "n") }
		var want []p4rt.Entity
		var lines []string
		add := func(e p4rt.Entity) {
			if rapid.Bool().Draw(rt, "wanted") {
				want, lines = append(want, e), append(lines, e.String())
			}
		}
		for i := range uint64(3) {
			add(p4rt.Entry{Table: "In.route", Match: p4rt.Match{"dst": p4rt.LPM(i<<24, 8*int(small()))},
				Action: "In.forward", Args: p4rt.Args{"port": small()}})
			add(p4rt.Entry{Table: "In.acl", Match: p4rt.Match{"port": p4rt.Optional(i)}, Priority: int32(small()),
				Action: "In.police", Args: p4rt.Args{"mark": small()}})
			add(p4rt.CloneSession{ID: uint32(i + 1), Port: uint32(small())})
		}
		r.batches, r.limit = nil, int(small())
		_, _ = c.Sync(t.Context(), want)
		r.limit = 0
		if _, err := c.Sync(t.Context(), want); err != nil {
			rt.Fatal(err)
		}
		slices.Sort(lines)
		if got := dump(t, c, "In.route[dst", "In.acl[port", "clone"); !slices.Equal(got, lines) {
			rt.Fatalf("the switch holds %q, want %q", got, lines)
		}
	})
}

// A forgetful server leaves out the last entity of each read.
type forgetful struct{ p4rt.Conn }

func (f forgetful) Read(ctx context.Context, r *p4v1.ReadRequest) ([]*p4v1.Entity, error) {
	list, err := f.Conn.Read(ctx, r)
	return list[:len(list)-1], err
}

func TestMissingCellsAreNotZeros(t *testing.T) {
	_, r := local(t)
	_, err := p4rt.NewClient(forgetful{r}, info, 1).Counter(t.Context(), "arrivals")
	wantError(t, err, "3 of its 4 cells")
}

// BenchmarkSetUp makes a switch and fills it in process, as the simulator does for each node.
func BenchmarkSetUp(b *testing.B) {
	loaded := must(v1model.Load(program))
	for _, n := range []int{100, 1000} {
		entries := routes(n)
		b.Run(fmt.Sprint(n, "-entries"), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				s := server.New(server.Options{})
				check(b, s.Load(info, loaded))
				check(b, p4rt.NewClient(s.Local(), info, 0).Install(b.Context(), entries...))
			}
		})
	}
}
