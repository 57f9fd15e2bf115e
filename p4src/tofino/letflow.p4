// LetFlow (Vanini et al., NSDI 2017) for Tofino. A flow keeps its uplink until it has been quiet for
// longer than the gap, and then draws a new one.
//
// A packet visits a register once, so the time and the choice have one each. The choice is kept as the draw,
// not the port: a draw is valid for any destination, whichever links are live.
#include "pipeline/types.p4"

#define MAX_FLOWLETS 65536

control SourceLeaf(inout metadata_t meta, in bit<32> now) {
    Register<bit<32>, bit<16>>(MAX_FLOWLETS) times;
    Register<draw_t, bit<16>>(MAX_FLOWLETS) draws;
    Counter<bit<64>, bit<1>>(1, CounterType_t.PACKETS) flowlets;
    Random<draw_t>() dice;

    bit<16> slot;
    bit<32> max_gap;
    bit<32> last_seen;
    bit<32> silence;
    bit<32> excess;

    RegisterAction<bit<32>, bit<16>, bit<32>>(times) stamp = {
        void apply(inout bit<32> cell, out bit<32> before) {
            before = cell;
            cell = now;
        }
    };
    RegisterAction<draw_t, bit<16>, draw_t>(draws) keep = {
        void apply(inout draw_t cell, out draw_t draw) { draw = cell; }
    };
    RegisterAction<draw_t, bit<16>, draw_t>(draws) replace = {
        void apply(inout draw_t cell) { cell = meta.draw; }
    };

    // The gap is in nanoseconds. The number of slots is a power of two, and slot_mask is one less.
    action set_params(bit<32> gap, bit<16> slot_mask) {
        max_gap = gap;
        slot = meta.crc[15:0] & slot_mask;
    }
    table params {
        actions = { set_params; }
        default_action = set_params(0, 0);
        size = 1;
    }

    // A stage does one operation on a field.
    @hidden action roll() { meta.draw = dice.get(); }
    @hidden action visit() { last_seen = stamp.execute(slot); }
    @hidden action measure() { silence = now - last_seen; }
    @hidden action compare() { excess = silence |-| max_gap; }
    @hidden action extend_flowlet() { meta.draw = keep.execute(slot); }
    @hidden action start_flowlet() { replace.execute(slot); }
    @hidden action count_flowlet() { flowlets.count(0); }

    apply {
        params.apply();
        roll();
        visit();
        measure();
        compare();
        if (excess == 0) {
            extend_flowlet();
        } else {
            start_flowlet();
            count_flowlet();
        }
    }
}

#include "pipeline/switch.p4"
