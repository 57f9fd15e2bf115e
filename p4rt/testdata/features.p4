// One of everything that P4Runtime can reach in v1model. To rebuild its output, run in this folder:
//
//   p4c-bm2-ss features.p4 -o features.json --p4runtime-files features.txtpb
#include <core.p4>
#include <v1model.p4>

const bit<9> CPU_PORT = 255;

@controller_header("packet_out") header packet_out_t { bit<9> port; bit<7> pad; }
@controller_header("packet_in") header packet_in_t { bit<9> port; bit<7> pad; }
header probe_t { bit<16> kind; bit<32> dst; bit<16> flow; bit<8> tag; bit<8> mark; bit<128> wide; }

struct headers_t { packet_out_t packet_out; packet_in_t packet_in; probe_t probe; }
struct metadata_t { bit<1> special; bit<2> colour; }
struct seen_t { bit<16> flow; bit<9> port; }

parser Parse(packet_in pkt, out headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    value_set<bit<16>>(2) special_kinds;
    state start { transition select(std.ingress_port) { CPU_PORT: from_cpu; default: probe; } }
    state from_cpu { pkt.extract(hdr.packet_out); transition probe; }
    state probe {
        pkt.extract(hdr.probe);
        transition select(hdr.probe.kind) { special_kinds: special; default: accept; }
    }
    state special { meta.special = 1; transition accept; }
}

control In(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    counter(4, CounterType.packets_and_bytes) arrivals;
    counter(2, CounterType.packets) specials;
    direct_counter(CounterType.packets_and_bytes) route_hits;
    meter(2, MeterType.packets) policer;
    direct_meter<bit<2>>(MeterType.packets) acl_meter;
    register<bit<12>>(4) last_flow;
    register<int<12>>(2) balance;
    action_profile(2) next_hops;
    action_selector(HashAlgorithm.crc16, 16, 16) paths;

    action drop() { mark_to_drop(std); }
    action forward(bit<9> port) { std.egress_spec = port; }
    action flood(bit<16> group) { std.mcast_grp = group; }
    action mirror(bit<32> session, bit<9> port) { clone(CloneType.I2E, session); std.egress_spec = port; }
    action learn() { digest<seen_t>(1, { hdr.probe.flow, std.ingress_port }); mark_to_drop(std); }
    action set_mark(bit<8> mark) { hdr.probe.mark = mark; }
    action police(bit<8> mark) { acl_meter.read(meta.colour); hdr.probe.mark = mark; }
    action rewrite(bit<128> wide) { hdr.probe.wide = wide; }

    table params { actions = { set_mark; } default_action = set_mark(7); }
    table route {
        key = { hdr.probe.dst: lpm @name("dst"); }
        actions = { forward; flood; mirror; @tableonly learn; @defaultonly drop; }
        default_action = drop();
        counters = route_hits;
        size = 4096;
    }
    table acl {
        key = {
            hdr.probe.flow: ternary @name("flow");
            hdr.probe.kind: range @name("kind");
            std.ingress_port: optional @name("port");
        }
        actions = { police; @defaultonly NoAction; }
        const default_action = NoAction();
        meters = acl_meter;
        size = 4;
    }
    table neighbours {
        key = { hdr.probe.wide: exact @name("wide"); }
        actions = { rewrite; }
        support_timeout = true;
        size = 2;
    }
    table fixed {
        key = { hdr.probe.tag: ternary @name("tag"); }
        actions = { set_mark; }
        const entries = { 0x81: set_mark(1); 0x80 &&& 0x80: set_mark(2); }
    }
    table hop {
        key = { hdr.probe.tag: exact @name("tag"); }
        actions = { forward; }
        implementation = next_hops;
    }
    table spread {
        key = { hdr.probe.tag: exact @name("tag"); hdr.probe.flow: selector; }
        actions = { forward; }
        implementation = paths;
    }

    apply {
        arrivals.count((bit<32>)std.ingress_port & 3);
        last_flow.write((bit<32>)std.ingress_port & 3, hdr.probe.flow[11:0]);
        int<12> b;
        balance.read(b, 0);
        balance.write(0, b - 1);
        params.apply();
        route.apply();
        acl.apply();
        neighbours.apply();
        fixed.apply();
        hop.apply();
        spread.apply();
        if (meta.special == 1) {
            specials.count(1);
            policer.execute_meter(1, meta.colour);
        }
        if (meta.colour == 2) { mark_to_drop(std); }
        if (hdr.packet_out.isValid()) {
            std.egress_spec = hdr.packet_out.port;
            hdr.packet_out.setInvalid();
        }
    }
}

control Out(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    apply {
        if (std.egress_port == CPU_PORT) { hdr.packet_in = { std.ingress_port, 0 }; }
    }
}

control Deparse(packet_out pkt, in headers_t hdr) { apply { pkt.emit(hdr); } }
control NoChecksum(inout headers_t hdr, inout metadata_t meta) { apply {} }

V1Switch(Parse(), NoChecksum(), In(), Out(), NoChecksum(), Deparse()) main;
