// Weighted ECMP. The controller in main.go gives each uplink a range of the flow hash.
#include <weft/hooks.p4>

control Weighted(in packet_t pkt, inout decision_t next) {
    candidate_t uplink = 0;

    // An absolute @name is what the controller calls the table, wherever the pipeline puts this control.
    @name(".wcmp.take") action take(candidate_t candidate) { uplink = candidate; }
    @name(".wcmp.shares") table shares {
        key = {
            pkt.dst_leaf : exact @name("leaf");
            pkt.flow_hash[15:0] : range @name("hash");
        }
        actions = { take; NoAction; }
        const default_action = NoAction();
        size = 4096;
    }

    apply {
        // A switch knows of a dead link before the controller has changed the shares.
        if (shares.apply().hit && is_live(pkt, uplink)) {
            next.candidate = uplink;
        }
    }
}

#define WEFT_BRIEF "ECMP, weighted by the capacity beyond each uplink"
#define WEFT_IN_ORDER
#define WEFT_SOURCE_LEAF Weighted
#include <weft/switch.p4>
