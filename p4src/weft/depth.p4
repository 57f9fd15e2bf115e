// Queue depths, read at ingress. Few chips offer this, and none without delay: `weft check` says so,
// and switch.depth_staleness makes the signal late.
#ifndef WEFT_DEPTH_P4
#define WEFT_DEPTH_P4
#include "hooks.p4"

// Weft's traffic manager keeps these cells up to date. On BMv2 the pipeline does (see pipeline/manager.p4).
@name(".weft.tm.depth") register<bit<32>>(MAX_PORTS) tm_depth;

// depth_of returns what is queued on a port, in the unit of @unit("depth"). Held packets do not count.
bit<32> depth_of(in port_t port) {
    bit<32> depth;
    tm_depth.read(depth, (bit<32>)port);
    return depth;
}

#endif
