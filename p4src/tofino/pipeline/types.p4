// What a scheme for Tofino is written against. It defines
//
//     control SourceLeaf(inout metadata_t meta, in bit<32> now)
//
// which sees RoCE data as it enters the fabric, and may replace meta.draw. now is in nanoseconds, and wraps.
#include <core.p4>
#include <tna.p4>

typedef bit<16> leaf_t;
typedef bit<8> port_t;   // as the topology numbers it, from 1
typedef bit<8> group_t;  // a set of candidates; 0 is none
typedef bit<16> draw_t;  // uniform bits, which the table `candidates` turns into a port

#define MAX_PORTS 256

struct metadata_t {
    leaf_t self;
    bit<32> crc;  // of the 5-tuple, and the same on every switch
    group_t group;
    draw_t draw;
    port_t port;
}
