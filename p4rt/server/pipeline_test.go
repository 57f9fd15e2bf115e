package server_test

import (
	"strings"
	"testing"

	p4v1 "github.com/p4lang/p4runtime/go/p4/v1"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/weft-lab/weft/p4rt"
	"github.com/weft-lab/weft/p4rt/server"
	"github.com/weft-lab/weft/v1model"
)

// config returns the program's, with pairs of strings replaced in the P4Info's text.
func config(cookie uint64, replace ...string) *p4v1.ForwardingPipelineConfig {
	edited := must(p4rt.ParseInfo([]byte(strings.NewReplacer(replace...).Replace(string(infoText)))))
	return &p4v1.ForwardingPipelineConfig{P4Info: edited.Proto(), P4DeviceConfig: json, Cookie: &p4v1.ForwardingPipelineConfig_Cookie{Cookie: cookie}}
}

func (r *rig) push(action string, c *p4v1.ForwardingPipelineConfig, want codes.Code) {
	r.t.Helper()
	m := parse(new(p4v1.SetForwardingPipelineConfigRequest), "device_id: 1 action: "+action)
	m.Config = c
	r.expect(action, r.Local().SetPipeline(r.t.Context(), m), want)
}

func (r *rig) get(parts string) *p4v1.ForwardingPipelineConfig {
	return must(r.Local().GetPipeline(r.t.Context(), parse(new(p4v1.GetForwardingPipelineConfigRequest), "device_id: 1 response_type: "+parts)))
}

func TestPipelineActions(t *testing.T) {
	var told []*v1model.Switch
	r := &rig{t: t, Server: server.New(server.Options{DeviceID: 1, OnPipeline: func(sw *v1model.Switch) { told = append(told, sw) }})}
	r.push("VERIFY", config(1), codes.OK)
	r.push("COMMIT", nil, codes.NotFound)
	r.same(r.get("ALL") == nil && r.Switch() == nil, true)
	r.write(insert, codes.FailedPrecondition, anyRoute)
	r.readFails(codes.FailedPrecondition, entry("route"))

	// Older clients wrap the JSON in a P4DeviceConfig that has reassign set.
	first := config(1)
	first.P4DeviceConfig = protowire.AppendBytes([]byte{0x08, 1, 0x1a}, json)
	r.push("VERIFY_AND_COMMIT", first, codes.OK)
	r.write(insert, codes.OK, anyRoute)
	r.same(proto.Equal(r.get("ALL"), first), true)
	r.same(r.get("COOKIE_ONLY"), &p4v1.ForwardingPipelineConfig{Cookie: first.Cookie})
	r.same(r.get("P4INFO_AND_COOKIE").GetP4DeviceConfig() == nil && r.get("DEVICE_CONFIG_AND_COOKIE").GetP4Info() == nil, true)

	for _, bad := range []*p4v1.ForwardingPipelineConfig{
		nil, {P4Info: info.Proto()}, config(2, "In.route", "In.other"), config(2, "LPM", "EXACT"), config(2, `name: "group"`, `name: "other"`),
	} {
		r.push("VERIFY_AND_COMMIT", bad, codes.InvalidArgument)
	}
	r.push("UNSPECIFIED", first, codes.InvalidArgument)
	r.leavesBy(probe{}, 1)

	r.push("VERIFY_AND_SAVE", config(2), codes.OK)
	r.write(insert, codes.OK, entry("route", does("forward", "02")))
	r.leavesBy(probe{}, 1)
	r.push("COMMIT", config(2), codes.InvalidArgument)
	r.push("COMMIT", nil, codes.OK)
	r.leavesBy(probe{}, 2)

	r.push("VERIFY_AND_COMMIT", config(3), codes.OK)
	r.leavesBy(probe{})
	r.same(len(told) == 3 && told[2] == r.Switch(), true)
}

func TestDialectsCheckTheDeviceConfig(t *testing.T) {
	threeChunks := config(1)
	threeChunks.P4DeviceConfig = []byte(strings.Repeat("\x01\x00\x00\x00x", 3))
	for _, dialect := range []server.Dialect{server.Stratum, server.BFSwitchd} {
		r := newRig(t, server.Options{Strict: dialect})
		r.push("VERIFY", config(1), codes.InvalidArgument)
		r.push("VERIFY", threeChunks, codes.InvalidArgument)
	}
}

// One of each kind of state, and the reads that return all of it.
var (
	inserts = []string{
		member("next_hops", 1, "01"), entry("hop", exact("01"), "action { action_profile_member_id: 1 }"),
		entry("spread", exact("02"), oneShot(2)),
		entry("route", ten, toPort1, `counter_data { packet_count: 4 } metadata: "m"`),
		entry("acl", "priority: 3", ternary("01", "01"), between("01", "02"), optional("01"), does("police", "01"), "meter_config "+onePacket),
		entry("neighbours", exact("01"), does("rewrite", "02"), "idle_timeout_ns: 1500"),
		session("session_id: 1 replicas { egress_port: 1 }"), multicast("multicast_group_id: 1 replicas { egress_port: 1 }"),
		"digest_entry { digest_id: $seen_t config {} }",
	}
	modifies = []string{
		entry("params", isDefault, does("set_mark", "01")), specialKinds("01"), register("balance", 1, "fe"),
		"counter_entry { counter_id: $arrivals data { byte_count: 1 } }", "meter_entry { meter_id: $policer config " + onePacket + "}",
	}
	wildcards = []string{
		"table_entry { counter_data {} meter_config {} }", "table_entry {" + isDefault + "}", "action_profile_member {}", "action_profile_group {}",
		session(""), multicast(""), "digest_entry {}", "value_set_entry {}", "register_entry {}", "counter_entry {}", "meter_entry {}",
	}
)

func fullRig(t *testing.T) *rig {
	r := newRig(t, server.Options{})
	r.write(insert, codes.OK, inserts...)
	r.write(modify, codes.OK, modifies...)
	return r
}

func (r *rig) state() *p4v1.ReadResponse {
	return &p4v1.ReadResponse{Entities: must(r.fetch(strings.Join(wildcards, "} entities {")))}
}

func TestReconcileKeepsState(t *testing.T) {
	r := fullRig(t)
	before, old := r.state(), r.Switch()
	r.push("RECONCILE_AND_COMMIT", config(1, ids.Replace("$route_hits"), "323000000", ids.Replace("$route"), "44000000"), codes.InvalidArgument)
	r.same(r.Switch() == old, true)
	r.push("RECONCILE_AND_COMMIT", config(2), codes.OK)
	r.same(r.Switch() != old, true)
	r.same(r.state(), before)
	r.leavesBy(probe{Dst: 0x0a000001}, 1)
}

// FuzzWrite checks that a refused update changes nothing, that it is refused for a proper reason,
// and that whatever is accepted can be read, written again and run.
func FuzzWrite(f *testing.F) {
	for _, text := range append(append([]string{group(1, "members { member_id: 1 weight: 1 }")}, inserts...), modifies...) {
		for _, op := range []p4v1.Update_Type{insert, modify, remove} {
			f.Add(must(proto.Marshal(&p4v1.Update{Type: op, Entity: parse(new(p4v1.Entity), text)})))
		}
	}
	same := config(1)
	f.Fuzz(func(t *testing.T, data []byte) {
		u := new(p4v1.Update)
		if proto.Unmarshal(data, u) != nil {
			return
		}
		r := fullRig(t)
		before := r.state()
		_, _ = r.Local().Read(t.Context(), &p4v1.ReadRequest{DeviceId: 1, Entities: []*p4v1.Entity{u.GetEntity()}})
		if err := r.Local().Write(t.Context(), &p4v1.WriteRequest{DeviceId: 1, Updates: []*p4v1.Update{u}}); err != nil {
			e := status.Convert(err).Details()[0].(*p4v1.Error)
			if codes.Code(e.GetCanonicalCode()) == codes.Unknown || !proto.Equal(r.state(), before) {
				t.Fatalf("%v was refused with %v, and left\n%v", u, e, r.state())
			}
			return
		}
		r.push("RECONCILE_AND_COMMIT", same, codes.OK)
		r.receive(probe{Kind: 1, Dst: 0x0a000001, Flow: 1, Tag: 2}.bytes(), 1)
	})
}
