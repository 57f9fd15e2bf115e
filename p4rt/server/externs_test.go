package server_test

import (
	"fmt"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/weft-lab/weft/p4rt"
	"github.com/weft-lab/weft/p4rt/server"
)

func TestCounters(t *testing.T) {
	r := newRig(t, server.Options{})
	c := p4rt.NewClient(r.Local(), info, 1)
	r.write(insert, codes.OK, entry("route", ten, toPort1, "counter_data { packet_count: 10 byte_count: 100 }"))
	r.write(modify, codes.OK, "counter_entry { counter_id: $arrivals data { packet_count: 5 } }",
		"counter_entry { counter_id: $arrivals index { index: 0 } data {} }")
	r.leavesBy(probe{Dst: 0x0a000001}, 1)
	r.same(must(c.Counter(t.Context(), "arrivals")), []p4rt.Count{{}, {Packets: 6, Bytes: 26}, {Packets: 5}, {Packets: 5}})
	r.same(len(must(r.fetch("counter_entry {}"))), 6)

	counted := "{ packet_count: 11 byte_count: 126 }"
	r.write(modify, codes.OK, entry("route", ten, toPort1))
	r.read(entry("route", "counter_data {}"), entry("route", ten, toPort1, "counter_data "+counted))
	r.read("direct_counter_entry { table_entry {} }", "direct_counter_entry {"+entry("route", ten)+" data "+counted+"}")
	r.write(modify, codes.OK, "direct_counter_entry {"+entry("route", ten)+" data { packet_count: 1 } }")
	r.same(must(c.DirectCounter(t.Context(), "route_hits"))[0].Count, p4rt.Count{Packets: 1})

	r.write(insert, codes.InvalidArgument, "counter_entry { counter_id: $arrivals data {} }")
	r.write(modify, codes.InvalidArgument, "counter_entry { data {} }", "counter_entry { counter_id: $arrivals data { byte_count: -1 } }")
	r.write(modify, codes.NotFound, "direct_counter_entry {"+entry("route")+" data {} }")
	r.readFails(codes.OutOfRange, "counter_entry { counter_id: $arrivals index { index: 4 } }")
	r.readFails(codes.InvalidArgument, "counter_entry { index {} }", "direct_counter_entry {"+entry("acl")+"}")
}

func register(name string, index int, v string) string {
	return fmt.Sprintf("register_entry { register_id: $%s index { index: %d } data { bitstring: %s } }", name, index, hex(v))
}

func TestRegisters(t *testing.T) {
	r := newRig(t, server.Options{})
	c := p4rt.NewClient(r.Local(), info, 1)
	r.write(modify, codes.OK, register("last_flow", 3, "000005"), register("balance", 1, "0080"))
	r.leavesBy(probe{Flow: 0xfabc})
	r.same(must(c.Register(t.Context(), "last_flow")), []uint64{0, 0xabc, 0, 5})
	r.read("register_entry { register_id: $last_flow index { index: 3 } }", register("last_flow", 3, "05"))
	r.read("register_entry { register_id: $balance }", register("balance", 0, "ff"), register("balance", 1, "0080"))
	r.same(must(c.Register(t.Context(), "balance")), []uint64{0xfff, 128})

	r.write(modify, codes.OK, `register_entry { register_id: $balance data { bitstring: "\xff\xf8\x00" } }`)
	r.same(must(c.Register(t.Context(), "balance")), []uint64{0x800, 0x800})
	r.write(modify, codes.OutOfRange, register("last_flow", 0, "1000"), register("last_flow", 4, "01"),
		register("balance", 0, "0800"), register("balance", 0, "f7ff"), register("balance", 0, ""))
	r.write(modify, codes.InvalidArgument, "register_entry { register_id: $balance data { bool: true } }")
}

const onePacket = "{ cir: 1 cburst: 1 pir: 1 pburst: 1 }"

func specialKinds(values ...string) string {
	s := "value_set_entry { value_set_id: $special_kinds"
	for _, v := range values {
		s += " members {" + exact(v) + "}"
	}
	return s + "}"
}

func TestValueSetAndMeter(t *testing.T) {
	r := newRig(t, server.Options{})
	r.read("value_set_entry {}", specialKinds())
	policer := "meter_entry { meter_id: $policer index { index: 1 } "
	r.write(insert, codes.OK, anyRoute)
	r.write(modify, codes.OK, specialKinds("0005", "0800"), policer+"config "+onePacket+"}")
	r.read("value_set_entry {}", specialKinds("05", "0800"))
	r.read("meter_entry {}", "meter_entry { meter_id: $policer index {} }", policer+"config "+onePacket+"}")
	r.leavesBy(probe{Kind: 5}, 1)
	r.leavesBy(probe{Kind: 0x800})
	r.leavesBy(probe{Kind: 6}, 1)
	r.write(modify, codes.OK, policer+"}")
	r.leavesBy(probe{Kind: 5}, 1)
	specials := "counter_entry { counter_id: $specials index { index: 1 } "
	r.read(specials+"}", specials+"data { packet_count: 3 } }")

	r.write(modify, codes.ResourceExhausted, specialKinds("01", "02", "03"))
	r.write(modify, codes.InvalidArgument, specialKinds("01", "0001"), policer+"config { cir: 2 pir: 1 } }", policer+"config { cburst: -1 } }")
}

func TestDirectMeter(t *testing.T) {
	r := newRig(t, server.Options{})
	key, police := "priority: 1", does("police", "01")
	r.write(insert, codes.OK, anyRoute, entry("acl", key, police, "meter_config "+onePacket))
	r.leavesBy(probe{}, 1)
	r.leavesBy(probe{})
	r.read(entry("acl", "meter_config {}"), entry("acl", key, police, "meter_config "+onePacket))
	r.write(modify, codes.OK, entry("acl", key, police))
	r.leavesBy(probe{}, 1)
	metered := "direct_meter_entry {" + entry("acl", key) + " config " + onePacket + "}"
	r.write(modify, codes.OK, metered)
	r.read("direct_meter_entry {}", metered)
}

func TestReplication(t *testing.T) {
	r := newRig(t, server.Options{})
	flood := multicast(`multicast_group_id: 7 replicas { egress_port: 2 } replicas { port: "\x03" } replicas { port: "\x03" instance: 1 }`)
	mirror := session("session_id: 9 replicas { egress_port: 4294967293 }")
	r.write(insert, codes.OK, entry("route", ten, does("flood", "07")), entry("route", does("mirror", "09", "01")), flood, mirror)
	r.leavesBy(probe{Dst: 0x0a000001}, 2, 3, 3)
	r.leavesBy(probe{}, 1, cpuPort)
	r.read(multicast(""), flood)
	r.read(session("session_id: 9"), mirror)
	r.write(insert, codes.AlreadyExists, flood, mirror)
	r.write(modify, codes.OK, session(`session_id: 9 replicas { port: "\x00\x04" }`))
	r.read(session(""), session(`session_id: 9 replicas { port: "\x04" }`))
	r.leavesBy(probe{}, 1, 4)
	r.write(remove, codes.OK, flood, mirror)
	r.write(modify, codes.NotFound, flood, mirror)
	r.leavesBy(probe{Dst: 0x0a000001})
	r.leavesBy(probe{}, 1)
	r.write(insert, codes.InvalidArgument, multicast(""), session("session_id: 32768"), session("session_id: 1 replicas { egress_port: 512 }"),
		multicast("multicast_group_id: 1 replicas { egress_port: 1 } replicas { egress_port: 1 }"))
	r.write(insert, codes.Unimplemented, session("session_id: 1 packet_length_bytes: 64"))
}

func TestDialects(t *testing.T) {
	const ok, lacking, invalid = codes.OK, codes.Unimplemented, codes.InvalidArgument
	acl := func(parts string) string { return entry("acl", parts, does("police", "01")) }
	tests := []struct {
		do, entity         string
		stratum, bfSwitchd codes.Code
	}{
		{"insert", entry("spread", exact("01"), oneShot(1)), lacking, invalid}, // it holds a member
		{"insert", group(1, "members { member_id: 1 weight: 1 }"), ok, ok},
		{"insert", group(1, "members { member_id: 1 weight: 2 }"), lacking, ok},
		{"insert", group(1, `members { member_id: 1 weight: 1 watch_port: "\x01" }`), lacking, ok},
		{"insert", acl("priority: 1 " + optional("01")), lacking, ok},
		{"insert", acl("priority: 16777216"), invalid, ok},
		{"insert", acl("priority: 1 meter_config " + onePacket), lacking, ok},
		{"insert", entry("neighbours", exact("01"), does("rewrite", "01"), "idle_timeout_ns: 1"), lacking, ok},
		{"insert", session("session_id: 1016 replicas { egress_port: 1 }"), invalid, ok},
		{"insert", session("session_id: 1 replicas { egress_port: 1 instance: 1 }"), invalid, ok},
		{"insert", multicast(`multicast_group_id: 1 replicas { port: "\x01" }`), invalid, ok},
		{"modify", specialKinds("01"), lacking, lacking},
		{"modify", register("last_flow", 0, "01"), ok, lacking},
		{"modify", "counter_entry { counter_id: $arrivals data {} }", ok, lacking},
		{"read", "register_entry { register_id: $last_flow }", ok, lacking},
		{"read", "meter_entry { meter_id: $policer }", ok, lacking},
		{"read", "direct_counter_entry {}", ok, lacking},
		{"read", "digest_entry {}", ok, lacking},
		{"read", entry("acl", "priority: 1"), lacking, ok},
	}
	for _, tt := range tests {
		for dialect, want := range map[server.Dialect]codes.Code{server.Stratum: tt.stratum, server.BFSwitchd: tt.bfSwitchd} {
			t.Run(dialect.String(), func(t *testing.T) {
				r := newRig(t, server.Options{Strict: dialect})
				r.write(insert, ok, member("paths", 1, "01"))
				switch tt.do {
				case "insert":
					r.write(insert, want, tt.entity)
				case "modify":
					r.write(modify, want, tt.entity)
				default:
					r.readFails(want, tt.entity)
				}
			})
		}
	}
}
