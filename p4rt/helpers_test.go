package p4rt_test

import (
	"context"
	"net"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	p4v1 "github.com/p4lang/p4runtime/go/p4/v1"
	"google.golang.org/grpc"

	"github.com/weft-lab/weft/p4rt"
	"github.com/weft-lab/weft/p4rt/server"
	"github.com/weft-lab/weft/p4rt/tofino"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got error %v, want one with %q", err, part)
		}
	}
}

func same(t *testing.T, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

var (
	info    = must(p4rt.ParseInfo(must(os.ReadFile("testdata/features.txtpb"))))
	program = must(os.ReadFile("testdata/features.json"))
	chip    = tofino.Program{Name: "lb", BFRuntime: []byte("{}"), Pipelines: []tofino.Pipeline{
		{Name: "pipe", Binary: []byte{1}, Context: []byte("{}"), Pipes: []uint32{0}}}}
)

// serve returns the loopback address of s, and a function that stops it.
func serve(t *testing.T, s *server.Server, options ...grpc.ServerOption) (string, func()) {
	listener, g := must(net.Listen("tcp", "127.0.0.1:0")), grpc.NewServer(options...)
	s.Register(g)
	go g.Serve(listener) //nolint:errcheck // It returns when stopped.
	t.Cleanup(g.Stop)
	return listener.Addr().String(), g.Stop
}

func connect(t *testing.T, address string, o p4rt.DialOptions) *p4rt.Session {
	t.Helper()
	s, err := p4rt.Dial(t.Context(), address, o)
	check(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return s
}

// A recorder notes the size of each write, and fails once it has passed on limit of them.
type recorder struct {
	p4rt.Conn
	batches []int
	limit   int
}

func (r *recorder) Write(ctx context.Context, m *p4v1.WriteRequest) error {
	if r.limit > 0 && len(r.batches) == r.limit {
		return context.DeadlineExceeded
	}
	r.batches = append(r.batches, len(m.GetUpdates()))
	return r.Conn.Write(ctx, m)
}

// local returns a client of a new in-process switch.
func local(t testing.TB) (*p4rt.Client, *recorder) {
	r := &recorder{Conn: server.New(server.Options{DeviceID: 1}).Local()}
	c := p4rt.NewClient(r, info, 1)
	check(t, c.Push(t.Context(), p4rt.Pipeline{Info: info, Config: program}))
	return c, r
}

func route(prefix uint64, length int, port uint64) p4rt.Entry {
	return p4rt.Entry{Table: "route", Match: p4rt.Match{"dst": p4rt.LPM(prefix, length)}, Action: "forward", Args: p4rt.Args{"port": port}}
}

func routes(n int) (list []p4rt.Entity) {
	for i := range uint64(n) {
		list = append(list, route(0x0b000000+i, 32, i%64))
	}
	return list
}

func neighbour(n uint64) p4rt.Entry {
	return p4rt.Entry{Table: "neighbours", Match: p4rt.Match{"wide": p4rt.Exact(n)}, Action: "rewrite", Args: p4rt.Args{"wide": n}}
}

// dump returns the sorted lines of a dump that start with one of prefixes.
func dump(t *testing.T, c *p4rt.Client, prefixes ...string) (lines []string) {
	t.Helper()
	list, err := c.Dump(t.Context())
	check(t, err)
	for _, e := range list {
		if s := e.String(); slices.ContainsFunc(prefixes, func(p string) bool { return strings.HasPrefix(s, p) }) {
			lines = append(lines, s)
		}
	}
	slices.Sort(lines)
	return lines
}
