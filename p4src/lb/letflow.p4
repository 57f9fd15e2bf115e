// LetFlow (Vanini et al., NSDI 2017). A flow keeps its uplink until it has been quiet for longer than the
// gap, and then draws a new one.
#include <weft/flowlet.p4>

control LetFlow(in packet_t pkt, inout decision_t next) {
    counter(1, CounterType.packets) flowlets;
    flowlet_t flowlet;

    action set_params(
        @unit("time") @default("25*rtt") @brief("the silence that ends a flowlet") bit<40> gap, FLOWLET_SLOTS_PARAM) {
        flowlet = find_flowlet(pkt, slots, (tick_t)gap);
    }
    table params { actions = { set_params; } default_action = set_params(0, 1); }

    apply {
        params.apply();
        if (flowlet.ended) {
            flowlet.candidate = draw(pkt, pkt.random[15:0]);
            flowlets.count(0);
        }
        extend_flowlet(pkt, flowlet);
        next.candidate = flowlet.candidate;
    }
}

#define WEFT_BRIEF "each flowlet takes a random uplink"
#define WEFT_SOURCE_LEAF LetFlow
#include <weft/switch.p4>
