// Port quality as DLB and GLB grade it: from 0, the worst, to 7.
//
// Load scores 7 below min_load, 0 above max_load, and 6 to 1 in equal steps between. The queue scores 7 when
// empty, down to 0 at max_queue. Quality is their weighted mean, rounded down. Vendors publish the inputs
// and the scale but not the arithmetic, so that is Weft's own.
#ifndef WEFT_QUALITY_P4
#define WEFT_QUALITY_P4

#define WEFT_LOAD_PERIOD "2*drain"
#define WEFT_LOAD_GAIN "0.25"
#include "load.p4"
#include "depth.p4"

struct grading_t {
    bit<32> min_load;
    bit<32> max_load;
    bit<32> max_queue;
    bit<32> load_scale;   // steps for each unit of load, times 2^32
    bit<40> queue_scale;  // steps for each unit of depth, times 2^32
    bit<32> load_weight;  // of 2^16
}

control Grading(out grading_t g) {
    action set_grading(
        @unit("fraction") @default("0.2") @max("1") @brief("the load below which a port scores best") bit<17> min_load,
        @unit("fraction") @default("0.8") @min("min_load + 0.01") @max("1") @brief("the load above which it scores worst")
        bit<17> max_load,
        @unit("depth") @default("kmax") @min("1") @brief("the queue at which it scores worst") bit<19> max_queue,
        @unit("fraction") @default("0.5") @max("1") @brief("the weight of load, against the queue's") bit<17> load_weight,
        @formula("6 * 2^24 / (max_load - min_load)") bit<32> load_scale,
        @formula("7 * 2^32 / max_queue") bit<40> queue_scale) {
        g = { (bit<32>)min_load << 8, (bit<32>)max_load << 8, (bit<32>)max_queue, load_scale, queue_scale,
              (bit<32>)load_weight };
    }
    table grading { actions = { set_grading; } default_action = set_grading(0, 0, 0, 0, 0, 0); }

    apply { grading.apply(); }
}

bit<32> quality_of(in grading_t g, in port_t port) {
    bit<32> load = load_of(port);
    bit<32> by_load = 0;
    if (load < g.min_load) {
        by_load = 7;
    } else if (load < g.max_load) {
        by_load = 6 - (bit<32>)(((bit<64>)(load - g.min_load) * (bit<64>)g.load_scale) >> 32);
    }
    bit<32> depth = depth_of(port);
    bit<32> by_queue = 0;
    if (depth < g.max_queue) {
        by_queue = 7 - (bit<32>)(((bit<64>)depth * (bit<64>)g.queue_scale) >> 32);
    }
    return (by_load * g.load_weight + by_queue * (65536 - g.load_weight)) >> 16;
}

#endif
