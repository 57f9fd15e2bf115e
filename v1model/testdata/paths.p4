// The ways through a switch. The first byte picks one, and egress reports what it finds.
#include <v1model.p4>

header path_t { bit<8> which; bit<8> touched; bit<8> instance; bit<8> kept; bit<8> lost; bit<8> rid; bit<16> length; }
header stamp_t { bit<48> ingress; bit<48> egress; bit<32> waited; bit<24> depth; bit<8> port; }
struct headers_t { path_t p; stamp_t stamp; }
struct meta_t { @field_list(1) bit<8> kept; bit<8> lost; bit<1> stamps; }
#include "plain.p4"

const bit<32> NORMAL = 0;

parser Parse(packet_in packet, out headers_t h, inout meta_t m, inout standard_metadata_t std) {
    state start { packet.extract(h.p); transition accept; }
}

control In(inout headers_t h, inout meta_t m, inout standard_metadata_t std) {
    apply {
        h.p.touched = h.p.touched + 1;
        std.egress_spec = 1;
        if (std.instance_type == NORMAL) {
            m.kept = 0x11;
            m.lost = 0x22;
            switch (h.p.which) {
                1: { resubmit_preserving_field_list(1); }
                2: { clone_preserving_field_list(CloneType.I2E, 5, 1); }
                3: { std.mcast_grp = (bit<16>)h.p.rid; }
                4: { mark_to_drop(std); }
                5: { std.priority = (bit<3>)h.p.rid; }
                6: { truncate((bit<32>)h.p.length); }
            }
        } else {
            m.kept = m.kept + (bit<8>)std.instance_type;
        }
        if (h.p.which == 7) {
            resubmit_preserving_field_list(1);
        }
    }
}

control Out(inout headers_t h, inout meta_t m, inout standard_metadata_t std) {
    @name(".set_mode") action set_mode(bit<1> stamps) { m.stamps = stamps; }
    @name(".mode") table mode { actions = { set_mode; } default_action = set_mode(0); }
    apply {
        if (h.p.which == 8 && h.p.touched == 1) {
            recirculate_preserving_field_list(1);
        } else if (h.p.which == 9 && h.p.touched < 4) {
            h.p.touched = h.p.touched + 1;
            clone_preserving_field_list(CloneType.E2E, 5, 1);
        } else if (h.p.which == 10) {
            mark_to_drop(std);
        } else if (h.p.which == 11) {
            recirculate_preserving_field_list(1);
        }
        h.p.instance = (bit<8>)std.instance_type;
        h.p.kept = m.kept;
        h.p.lost = m.lost;
        h.p.rid = (bit<8>)std.egress_rid;
        h.p.length = (bit<16>)std.packet_length;
        mode.apply();
        if (m.stamps == 1) {
            h.stamp = { std.ingress_global_timestamp, std.egress_global_timestamp, std.deq_timedelta,
                        (bit<24>)std.deq_qdepth, (bit<8>)std.ingress_port };
        }
    }
}

V1Switch(Parse(), NoChecksum(), In(), Out(), NoChecksum(), Emit()) main;
