package server_test

import (
	"testing"

	p4v1 "github.com/p4lang/p4runtime/go/p4/v1"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/weft-lab/weft/p4rt/server"
)

var (
	ten      = lpm("0a000000", 8)
	toPort1  = does("forward", "01")
	anyRoute = entry("route", toPort1)
)

func TestEntriesForwardAndReadBackCanonically(t *testing.T) {
	r := newRig(t, server.Options{})
	r.leavesBy(probe{Dst: 0x0a000001})
	r.write(insert, codes.OK, entry("route", lpm("00000a000000", 8), does("forward", "000002"), `metadata: "mine"`), anyRoute)
	r.leavesBy(probe{Dst: 0x0a000001}, 2)
	r.leavesBy(probe{Dst: 0x0b000001}, 1)
	r.read(entry("route"), entry("route", ten, does("forward", "02"), `metadata: "mine"`), anyRoute)
	r.write(insert, codes.AlreadyExists, entry("route", ten, toPort1))

	r.write(modify, codes.OK, entry("route", ten, does("forward", "00")), entry("route", ten))
	r.read(entry("route", ten), entry("route", ten, does("forward", "00")))
	r.leavesBy(probe{Dst: 0x0a000001}, 0)

	r.write(remove, codes.OK, entry("route", ten, does("rewrite")))
	r.write(remove, codes.NotFound, entry("route", ten))
	r.write(modify, codes.NotFound, entry("route", ten, toPort1))
	r.read(entry("route", ten))
	r.leavesBy(probe{Dst: 0x0a000001}, 1)
}

func TestLargestPriorityWins(t *testing.T) {
	r := newRig(t, server.Options{})
	low := entry("acl", "priority: 1", does("police", "01"))
	middle := entry("acl", "priority: 2", ternary("10", "f0"), does("police", "02"))
	shadowed := entry("acl", "priority: 1", ternary("10", "f0"), does("police", "09"))
	high := entry("acl", "priority: 2147483647", between("05", "0100"), optional("01"), does("police", "03"), `metadata: "top"`)
	r.write(insert, codes.OK, anyRoute, middle, low, high, shadowed)
	r.marked(probe{}, 1)
	r.marked(probe{Flow: 0x11f}, 2)
	r.marked(probe{Flow: 0x11f, Kind: 256}, 3)
	r.write(insert, codes.ResourceExhausted, entry("acl", "priority: 5", does("police", "01")))

	r.read(entry("acl"), middle, low, high, shadowed)
	r.read(entry("acl", "priority: 1"), low, shadowed)
	r.read(entry("acl", ternary("10", "f0")), middle, shadowed)
	r.read(entry("acl", ternary("10", "f0"), "priority: 2"), middle)
	r.read(`table_entry { metadata: "top" }`, high)
	r.read("table_entry {"+does("forward")+"}", anyRoute)
	r.readFails(codes.InvalidArgument, "", "table_entry {"+ten+"}", entry("route", ten, isDefault))
	r.readFails(codes.NotFound, "table_entry { table_id: 5 }")
}

func TestBadEntries(t *testing.T) {
	r := newRig(t, server.Options{})
	acl := func(match string) string { return entry("acl", "priority: 1", match, does("police", "01")) }
	r.write(insert, codes.InvalidArgument,
		"", "table_entry {}",
		entry("route", ten),
		entry("route", ten, ten, toPort1),
		entry("route", exact("01"), toPort1),
		entry("route", optional("01"), toPort1),
		entry("route", lpm("00", 0), toPort1),
		entry("route", lpm("00", 33), toPort1),
		entry("route", lpm("0a000001", 31), toPort1),
		entry("route", "priority: 1", toPort1),
		entry("route", does("forward")),
		entry("route", does("forward", "01", "01")),
		entry("route", does("rewrite", "01")),
		entry("route", "action { action_profile_member_id: 1 }"),
		entry("route", toPort1, "idle_timeout_ns: 1"),
		entry("route", toPort1, "meter_config {}"),
		entry("route", toPort1, "is_const: true"),
		entry("route", toPort1, isDefault),
		entry("params", does("set_mark", "01")),
		entry("neighbours", does("rewrite", "01")),
		entry("neighbours", exact("01"), does("rewrite", "01"), "counter_data {}"),
		entry("hop", exact("01"), toPort1),
		entry("acl", does("police", "01")),
		acl(ternary("00", "00")), acl(ternary("11", "f0")), acl(between("02", "01")), acl(between("00", "ffff")))
	r.write(insert, codes.OutOfRange, entry("route", does("forward", "0200")), entry("route", does("forward", "")), acl(optional("0200")))
	r.write(insert, codes.PermissionDenied, entry("route", does("drop")))
	r.write(insert, codes.NotFound, "table_entry { table_id: 5 }")
	r.write(insert, codes.Unimplemented, "extern_entry {}")
	r.write(p4v1.Update_UNSPECIFIED, codes.InvalidArgument, anyRoute)
	r.read(entry("route"))
	r.read(entry("acl"))
}

func TestDefaultsAndConstants(t *testing.T) {
	r := newRig(t, server.Options{})
	r.write(modify, codes.OK, entry("route", isDefault, toPort1))
	r.marked(probe{}, 7)
	r.write(modify, codes.OK, entry("params", isDefault, does("set_mark", "09")))
	r.marked(probe{}, 9)
	r.read(entry("params"))
	r.read(entry("params", isDefault), entry("params", isDefault, does("set_mark", "09")))
	r.write(modify, codes.OK, entry("params", isDefault))
	r.marked(probe{}, 7)
	r.write(modify, codes.InvalidArgument, entry("route", isDefault, ten, toPort1))
	r.write(modify, codes.PermissionDenied,
		entry("route", isDefault, does("learn")), entry("acl", isDefault, does("NoAction")), entry("hop", isDefault, toPort1))
	r.read(entry("acl", isDefault), entry("acl", isDefault, does("NoAction"), "is_const: true"))

	first := entry("fixed", ternary("81", "ff"), does("set_mark", "01"), "priority: 2147483646")
	r.read(entry("fixed"),
		first[:len(first)-1]+" is_const: true }",
		entry("fixed", ternary("80", "80"), does("set_mark", "02"), "priority: 2147483645 is_const: true"))
	for _, op := range []p4v1.Update_Type{insert, modify, remove} {
		r.write(op, codes.PermissionDenied, first)
	}
	r.marked(probe{Tag: 0x81}, 1)
}

func TestBatchReportsEveryUpdate(t *testing.T) {
	r := newRig(t, server.Options{})
	update := "updates { type: INSERT entity {" + anyRoute + "} }"
	s := status.Convert(r.Local().Write(t.Context(), parse(new(p4v1.WriteRequest),
		"device_id: 1 "+update+update+"updates { type: DELETE entity {"+anyRoute+"} }")))
	got := []codes.Code{s.Code()}
	for _, d := range s.Details() {
		got = append(got, codes.Code(d.(*p4v1.Error).GetCanonicalCode()))
	}
	r.same(got, []codes.Code{codes.Unknown, codes.OK, codes.AlreadyExists, codes.OK})
	r.expect("another device", r.Local().Write(t.Context(), parse(new(p4v1.WriteRequest), "device_id: 2 "+update)), codes.NotFound)
	r.expect("atomic", r.Local().Write(t.Context(), parse(new(p4v1.WriteRequest), "device_id: 1 atomicity: DATAPLANE_ATOMIC "+update)), codes.Unimplemented)
	r.read(entry("route"))
}

func TestProfile(t *testing.T) {
	r := newRig(t, server.Options{})
	hop := entry("hop", exact("01"), "action { action_profile_member_id: 9 }")
	r.write(insert, codes.NotFound, hop)
	r.write(insert, codes.OK, member("next_hops", 9, "0003"), member("next_hops", 4, "04"), hop)
	r.write(insert, codes.AlreadyExists, member("next_hops", 9, "03"), hop)
	r.write(insert, codes.ResourceExhausted, member("next_hops", 5, "03"))
	r.write(insert, codes.InvalidArgument, member("paths", 0, "03"), entry("hop", exact("02"), oneShot(1)),
		"action_profile_group { action_profile_id: $next_hops group_id: 1 }")
	r.leavesBy(probe{Tag: 1}, 3)
	r.read("action_profile_member {}", member("next_hops", 4, "04"), member("next_hops", 9, "03"))
	r.read(entry("hop"), hop)
	r.write(modify, codes.OK, member("next_hops", 9, "05"))
	r.leavesBy(probe{Tag: 1}, 5)
	r.write(remove, codes.FailedPrecondition, member("next_hops", 9, "05"))
	r.write(modify, codes.OK, entry("hop", exact("01"), "action { action_profile_member_id: 4 }"))
	r.write(remove, codes.OK, member("next_hops", 9, "05"))
	r.leavesBy(probe{Tag: 1}, 4)
}

func (r *rig) setPort(port uint16, up bool) {
	r.Lock()
	defer r.Unlock()
	r.expect("SetPort", r.SetPort(port, up), codes.OK)
}

func TestSelector(t *testing.T) {
	r := newRig(t, server.Options{})
	weighted := group(1, `members { member_id: 1 weight: 1 } members { member_id: 2 weight: 3 watch_port: "\x02" } max_size: 4`)
	spread := entry("spread", exact("01"), "action { action_profile_group_id: 1 }")
	r.write(insert, codes.NotFound, weighted)
	r.write(insert, codes.OK, member("paths", 1, "01"), member("paths", 2, "02"), weighted, spread)
	r.read("action_profile_group {}", weighted)
	if n := r.shares(1); n < 270 || n > 330 {
		t.Errorf("%d of 400 flows take the member with three quarters of the weight", n)
	}
	r.setPort(2, false)
	r.same(r.shares(1), 0)
	r.write(remove, codes.FailedPrecondition, member("paths", 2, "02"), weighted)
	r.write(modify, codes.OK, group(1, `members { member_id: 2 weight: 1 watch_port: "\x02" } max_size: 4`))
	r.same(r.shares(1), 0)
	r.setPort(2, true)
	r.same(r.shares(1), 400)

	r.write(modify, codes.InvalidArgument, group(1, "max_size: 5"), group(1, "members { member_id: 1 } max_size: 4"),
		group(1, "members { member_id: 1 weight: 1 } members { member_id: 1 weight: 1 } max_size: 4"))
	r.write(modify, codes.ResourceExhausted, group(1, "members { member_id: 1 weight: 5 } max_size: 4"))
	r.write(insert, codes.ResourceExhausted, group(2, "members { member_id: 1 weight: 2000000000 }"))
	r.write(insert, codes.InvalidArgument, entry("spread", exact("02"), oneShot(1)))
	r.write(remove, codes.OK, member("paths", 1, "01"), spread, weighted, member("paths", 2, "02"))
}

func TestOneShot(t *testing.T) {
	r := newRig(t, server.Options{})
	spread := func(weight int) string { return entry("spread", exact("01"), oneShot(weight)) }
	r.write(insert, codes.OK, spread(1))
	for range 20 { // The selector has 16 places, which hidden members must give back.
		r.write(insert, codes.AlreadyExists, spread(1))
		r.write(modify, codes.OK, spread(3))
	}
	if n := r.shares(1); n < 270 || n > 330 {
		t.Errorf("%d of 400 flows take the action with three quarters of the weight", n)
	}
	r.read(entry("spread"), spread(3))
	r.read("action_profile_member {}")
	r.read("action_profile_group {}")
	r.write(insert, codes.InvalidArgument, member("paths", 1, "01"))
	r.write(remove, codes.OK, spread(3))
	r.same(len(must(r.Switch().Members("In.paths")))+len(must(r.Switch().Groups("In.paths"))), 0)
	r.write(insert, codes.OK, member("paths", 1, "01"))
}
