// Packet spraying (Dixit et al., INFOCOM 2013), at every switch that has a choice.
#include <weft/hooks.p4>

control Spray(in packet_t pkt, inout decision_t next) {
    register<bit<8>>(MAX_LEAVES) turns;  // by destination leaf
    bool in_turn = false;

    action set_params(
        @choices("random,round-robin") @default("random") @brief("how each packet's port is chosen") bit<1> order) {
        in_turn = (bool)order;
    }
    table params { actions = { set_params; } default_action = set_params(0); }

    apply {
        params.apply();
        if (pkt.live_count > 1) {
            bit<8> n = scale(pkt.random[15:0], pkt.live_count);
            if (in_turn) {
                turns.read(n, (bit<32>)pkt.dst_leaf);
                if (n >= pkt.live_count) {
                    n = 0;
                }
                turns.write((bit<32>)pkt.dst_leaf, n + 1);
            }
            next.candidate = nth_live(pkt, n);
        }
    }
}

#define WEFT_BRIEF "every packet takes a path of its own"
#define WEFT_EVERY_SWITCH Spray
#include <weft/switch.p4>
