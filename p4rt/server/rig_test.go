package server_test

import (
	"encoding/binary"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	p4v1 "github.com/p4lang/p4runtime/go/p4/v1"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/testing/protocmp"

	"github.com/weft-lab/weft/frame"
	"github.com/weft-lab/weft/p4rt"
	"github.com/weft-lab/weft/p4rt/server"
	"github.com/weft-lab/weft/v1model"
)

const (
	insert  = p4v1.Update_INSERT
	modify  = p4v1.Update_MODIFY
	remove  = p4v1.Update_DELETE
	cpuPort = 255
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

var (
	infoText = must(os.ReadFile("../testdata/features.txtpb"))
	json     = must(os.ReadFile("../testdata/features.json"))
	info     = must(p4rt.ParseInfo(infoText))
	program  = must(v1model.Load(json))

	// ids turns $alias into the object's id.
	ids = func() *strings.Replacer {
		found := regexp.MustCompile(`id: (\d+)\s+name: \S+\s+alias: "(\w+)"`).FindAllStringSubmatch(string(infoText), -1)
		slices.SortFunc(found, func(a, b []string) int { return len(b[2]) - len(a[2]) })
		var pairs []string
		for _, m := range found {
			pairs = append(pairs, "$"+m[2], m[1])
		}
		return strings.NewReplacer(pairs...)
	}()
)

// parse fills m from the text format.
func parse[M proto.Message](m M, text string) M {
	if err := prototext.Unmarshal([]byte(ids.Replace(text)), m); err != nil {
		panic(fmt.Sprintf("%v in %s", err, text))
	}
	return m
}

// These write the parts of a message in the text format. Values are in hexadecimal.

func hex(digits string) string {
	return `"` + regexp.MustCompile("..").ReplaceAllString(digits, `\x$0`) + `"`
}

func entry(table string, parts ...string) string {
	return fmt.Sprintf("table_entry { table_id: $%s %s }", table, strings.Join(parts, " "))
}

func exact(v string) string { return fmt.Sprintf("match { field_id: 1 exact { value: %s } }", hex(v)) }

func lpm(v string, prefix int) string {
	return fmt.Sprintf("match { field_id: 1 lpm { value: %s prefix_len: %d } }", hex(v), prefix)
}

func ternary(v, mask string) string {
	return fmt.Sprintf("match { field_id: 1 ternary { value: %s mask: %s } }", hex(v), hex(mask))
}

func between(lo, hi string) string {
	return fmt.Sprintf("match { field_id: 2 range { low: %s high: %s } }", hex(lo), hex(hi))
}

func optional(v string) string {
	return fmt.Sprintf("match { field_id: 3 optional { value: %s } }", hex(v))
}

func call(action string, args ...string) string {
	s := "action { action_id: $" + action
	for i, v := range args {
		s += fmt.Sprintf(" params { param_id: %d value: %s }", i+1, hex(v))
	}
	return s + " }"
}

func does(action string, args ...string) string { return "action { " + call(action, args...) + " }" }

func member(profile string, id int, port string) string {
	return fmt.Sprintf("action_profile_member { action_profile_id: $%s member_id: %d %s }", profile, id, call("forward", port))
}

func group(id int, rest string) string {
	return fmt.Sprintf("action_profile_group { action_profile_id: $paths group_id: %d %s }", id, rest)
}

func oneShot(weightOfPort2 int) string {
	return fmt.Sprintf("action { action_profile_action_set { action_profile_actions { %s weight: 1 } action_profile_actions { %s weight: %d } } }",
		call("forward", "01"), call("forward", "02"), weightOfPort2)
}

func session(rest string) string {
	return "packet_replication_engine_entry { clone_session_entry { " + rest + " } }"
}

func multicast(rest string) string {
	return "packet_replication_engine_entry { multicast_group_entry { " + rest + " } }"
}

const isDefault = "is_default_action: true"

// A rig is a server with the smallest possible data plane.
type rig struct {
	*server.Server
	t   *testing.T
	now uint64 // in microseconds
}

func newRig(t *testing.T, o server.Options) *rig {
	o.DeviceID, o.CPUPort, o.Switch = 1, cpuPort, v1model.Config{Pool: new(frame.Pool), TicksPerSecond: 1e6}
	r, p := &rig{Server: server.New(o), t: t}, program
	if o.Strict != 0 {
		p = nil
	}
	if err := r.Load(info, p); err != nil {
		t.Fatal(err)
	}
	return r
}

func (r *rig) same(got, want any) {
	r.t.Helper()
	if diff := cmp.Diff(want, got, protocmp.Transform()); diff != "" {
		r.t.Errorf("-want +got:\n%s", diff)
	}
}

// expect checks the outcome of a request with one item.
func (r *rig) expect(what string, err error, want codes.Code) {
	r.t.Helper()
	s := status.Convert(err)
	code, message := s.Code(), s.Message()
	if details := s.Details(); len(details) == 1 && code == codes.Unknown {
		e := details[0].(*p4v1.Error)
		code, message = codes.Code(e.GetCanonicalCode()), e.GetMessage()
	}
	if code != want {
		r.t.Errorf("%s\ngot %v (%s), want %v", what, code, message, want)
	}
}

// write expects the same outcome of each entity, written alone.
func (r *rig) write(op p4v1.Update_Type, want codes.Code, entities ...string) {
	r.t.Helper()
	for _, text := range entities {
		u := &p4v1.Update{Type: op, Entity: parse(new(p4v1.Entity), text)}
		r.expect(op.String()+" "+text, r.Local().Write(r.t.Context(), &p4v1.WriteRequest{DeviceId: 1, Updates: []*p4v1.Update{u}}), want)
	}
}

func (r *rig) fetch(filter string) ([]*p4v1.Entity, error) {
	return r.Local().Read(r.t.Context(), parse(new(p4v1.ReadRequest), "device_id: 1 entities {"+filter+"}"))
}

func (r *rig) read(filter string, want ...string) {
	r.t.Helper()
	got, err := r.fetch(filter)
	r.expect("read "+filter, err, codes.OK)
	var list []*p4v1.Entity
	for _, text := range want {
		list = append(list, parse(new(p4v1.Entity), text))
	}
	r.same(got, list)
}

func (r *rig) readFails(want codes.Code, filters ...string) {
	r.t.Helper()
	for _, filter := range filters {
		_, err := r.fetch(filter)
		r.expect("read "+filter, err, want)
	}
}

// A probe is the program's one header.
type probe struct {
	Kind      uint16
	Dst       uint32
	Flow      uint16
	Tag, Mark uint8
	Wide      [2]uint64
}

func (p probe) bytes() []byte { return must(binary.Append(nil, binary.BigEndian, p)) }

// receive runs a frame through the switch, and returns the ports by which it leaves, sorted, and the last copy.
func (r *rig) receive(data []byte, port uint16) (ports []uint16, last []byte) {
	r.Lock()
	defer r.Unlock()
	sw, f := r.Switch(), frame.New(data)
	var queue []v1model.Copy
	if result := sw.Ingress(f, port, r.now); result.Action == v1model.Forward {
		queue = append(queue, v1model.Copy{Frame: f, Port: result.Port})
	}
	for c, ok := sw.TakeCopy(); ok; c, ok = sw.TakeCopy() {
		queue = append(queue, c)
	}
	for _, c := range queue {
		if sw.Egress(c.Frame, v1model.Dequeue{Now: r.now, Port: c.Port}).Action == v1model.Forward {
			ports, last = append(ports, c.Port), c.Frame.AppendTo(nil)
			if c.Port == cpuPort {
				r.PacketIn(last)
			}
		}
	}
	r.Poll(r.now)
	slices.Sort(ports)
	return ports, last
}

func (r *rig) leavesBy(p probe, want ...uint16) {
	r.t.Helper()
	ports, _ := r.receive(p.bytes(), 1)
	r.same(ports, want)
}

func (r *rig) marked(p probe, want uint8) {
	r.t.Helper()
	_, out := r.receive(p.bytes(), 1)
	if len(out) < 10 || out[9] != want {
		r.t.Errorf("%+v leaves as %x, want the mark %d", p, out, want)
	}
}

// shares returns how many of 400 flows with this tag leave by port 2.
// They differ in all bits, since the CRC-16s of consecutive numbers are not spread in their low bits.
func (r *rig) shares(tag uint8) (n int) {
	for flow := range uint16(400) {
		if ports, _ := r.receive(probe{Tag: tag, Flow: flow * 163}.bytes(), 1); slices.Equal(ports, []uint16{2}) {
			n++
		}
	}
	return n
}

func (r *rig) wait(microseconds uint64) {
	r.Lock()
	defer r.Unlock()
	r.now += microseconds
	r.Poll(r.now)
}
