// Paths planned in advance. The controller knows the job's traffic, and gives each pair of hosts a port at
// each switch that has a choice. Other traffic, and a pair whose port has failed, falls back to ECMP.
// ACKs retrace their data's path: left to ECMP, they would pile up on links that the data already fills.
#include <weft/hooks.p4>

control Planned(in packet_t pkt, inout decision_t next) {
    counter(1, CounterType.packets) planned_hops;
    counter(1, CounterType.packets) ecmp_hops;
    port_t planned = 0;

    @name(".planned.take_port") action take_port(port_t port) { planned = port; }
    @name(".planned.pairs") table pairs {
        key = {
            pkt.src_addr : exact @name("src");
            pkt.dst_addr : exact @name("dst");
            pkt.is_data : exact @name("is_data");
        }
        actions = { take_port; NoAction; }
        const default_action = NoAction();
        size = 131072;
    }

    apply {
        if (pkt.candidates > 1) {
            if (pairs.apply().hit && is_live(pkt, planned - pkt.first_port)) {
                next.candidate = planned - pkt.first_port;
                planned_hops.count(0);
            } else {
                ecmp_hops.count(0);
            }
        }
    }
}

#define WEFT_BRIEF "the controller places the job's flows on paths before they start"
#define WEFT_IN_ORDER
#define WEFT_ALL_PACKETS
#define WEFT_EVERY_SWITCH Planned
#include <weft/switch.p4>
