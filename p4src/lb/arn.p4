// Adaptive routing notification, after the Internet-Draft of that name (draft-wh-rtgwg-adaptive-routing-arn).
//
// Flows are pinned to their ECMP ports. A switch whose port is congested first moves the flow to another of
// its own. If it has none, or has lost all its paths, it tells the switch upstream, which avoids the port
// that the notification came in by. ACKs are steered too, or they would go on dying at a failed link.
#include <weft/depth.p4>

// Kinds of message, numbered as in the draft. The tag holds the flow's ports, and the value its addresses.
const bit<16> CONGESTION = 1;
const bit<16> FAILURE = 3;

#define PINS 65536

struct arn_t {
    bit<32> threshold;
    tick_t interval;
    tick_t avoid_congested;
    tick_t avoid_failed;
    tick_t idle;
    bool cornered;  // this packet's flow should move, and has nowhere to go
}

register<bit<57>>(PINS) pins;  // time:48 port:8 move:1
// Until when a port is avoided for a leaf, and whether for a failure: time:48 failed:1.
register<bit<49>>(MAX_PORTS * MAX_LEAVES) avoided;

// A notification has to name the same pin at another switch, which pkt.flow_hash would not.
bit<32> pin_of(in bit<64> addresses, in bit<32> ports) {
    return (bit<32>)(((addresses * 0x9e3779b97f4a7c15 + (bit<64>)ports) * 0xbf58476d1ce4e5b9) >> 48);
}

bit<32> path_of(in port_t port, in leaf_t leaf) { return (bit<32>)port * MAX_LEAVES + (bit<32>)leaf[9:0]; }

// aversion is 0 for a port that is not avoided, 1 for congestion and 2 for a failure.
bit<32> aversion(in packet_t pkt, in candidate_t c) {
    bit<49> mark;
    avoided.read(mark, path_of(port_of(pkt, c), pkt.dst_leaf));
    bit<32> level = 0;
    if (pkt.now < mark[48:1]) {
        level = 1 + (bit<32>)mark[0:0];
    }
    return level;
}

// avoid_congestion marks a port, and moves the one flow if that is still on it.
void avoid_congestion(in tick_t now, in arn_t s, in port_t port, in bit<64> addresses, in bit<32> ports) {
    bit<49> mark;
    bit<57> pin;
    avoided.read(mark, path_of(port, addresses[23:8]));
    if (mark[0:0] == 0 || now >= mark[48:1]) {
        avoided.write(path_of(port, addresses[23:8]), (now + s.avoid_congested) ++ 1w0);
    }
    pins.read(pin, pin_of(addresses, ports));
    if (pin[8:1] == port) {
        pins.write(pin_of(addresses, ports), pin | 1);
    }
}

control Parameters(inout arn_t s) {
    action set_params(
        @unit("depth") @default("kmin") @brief("the queue above which a port is congested") bit<19> threshold,
        @unit("time") @default("4*rtt") @brief("the least time between two notifications of the same thing") bit<40> interval,
        @unit("time") @default("25*rtt") @brief("for how long a congested path is avoided") bit<40> avoid_congested,
        @unit("time") @default("2500*rtt") @brief("for how long a failed path is avoided") bit<40> avoid_failed,
        @unit("time") @default("250*rtt") @brief("the silence after which a flow is no longer pinned") bit<40> idle) {
        s = { (bit<32>)threshold, (tick_t)interval, (tick_t)avoid_congested, (tick_t)avoid_failed, (tick_t)idle, false };
    }
    table params { actions = { set_params; } default_action = set_params(0, 0, 0, 0, 0); }

    apply { params.apply(); }
}

control Steer(in packet_t pkt, inout decision_t next, inout arn_t s) {
    counter(1, CounterType.packets) reroutes;

    apply {
        s.cornered = true;
        if (pkt.live_count > 1) {
            bit<32> cell = pin_of(pkt.src_addr ++ pkt.dst_addr, pkt.src_port ++ pkt.dst_port);
            bit<57> pin;
            pins.read(pin, cell);
            bool pinned = pkt.now <= pin[56:9] + s.idle && is_live(pkt, pin[8:1] - pkt.first_port);
            if (pinned) {
                next.candidate = pin[8:1] - pkt.first_port;
            }
            bit<32> level = aversion(pkt, next.candidate);
            s.cornered = false;
            if (level == 2 || (level == 1 && (!pinned || pin[0:0] == 1))) {
                best_t best = NO_CANDIDATES;
#define SCORE(c) consider(best, c, aversion(pkt, c));
                FOR_EACH_LIVE(pkt, SCORE)
                if (best.cost < level) {
                    next.candidate = draw_best(best, pkt.random[15:0]);
                    reroutes.count(0);
                } else {
                    s.cornered = true;
                }
            }
            pins.write(cell, pkt.now ++ port_of(pkt, next.candidate) ++ 1w0);
        }
    }
}

control Notify(in packet_t pkt, inout decision_t next, inout arn_t s) {
    register<tick_t>(MAX_PORTS * MAX_LEAVES) sender_due;  // by port, 0 for none, and source leaf
    register<tick_t>(MAX_LEAVES) neighbours_due;          // by destination leaf
    register<tick_t>(MAX_PORTS) local_due;                // by port
    counter(1, CounterType.packets) congestion_notices;
    counter(1, CounterType.packets) failure_notices;

    apply {
        bit<64> addresses = pkt.src_addr ++ pkt.dst_addr;
        bit<32> ports = pkt.src_port ++ pkt.dst_port;
        port_t port = 0;
        tick_t due;
        if (pkt.live_count == 0) {
            // All the neighbours are told at once, so that none has to lose a packet of its own to find out.
            neighbours_due.read(due, (bit<32>)pkt.dst_leaf);
            if (pkt.now >= due) {
                neighbours_due.write((bit<32>)pkt.dst_leaf, pkt.now + s.interval);
                send(next, NEIGHBOURS_BELOW, FAILURE, ports, addresses);
                failure_notices.count(0);
                return;
            }
        } else {
            port = port_of(pkt, next.candidate);
            if (!pkt.is_data || depth_of(port) <= s.threshold) {
                return;
            }
        }
        sender_due.read(due, path_of(port, pkt.src_leaf));
        if (pkt.now < due) {
            return;
        }
        if (port == 0) {
            send(next, pkt.src_leaf, FAILURE, ports, addresses);
            failure_notices.count(0);
        } else if (s.cornered) {
            send(next, pkt.src_leaf, CONGESTION, ports, addresses);
            congestion_notices.count(0);
        } else {
            // The flow's next packet looks for another port here. Only if it finds none is the source told.
            local_due.read(due, (bit<32>)port);
            if (pkt.now >= due) {
                local_due.write((bit<32>)port, pkt.now + s.interval);
                avoid_congestion(pkt.now, s, port, addresses, ports);
            }
            return;
        }
        sender_due.write(path_of(port, pkt.src_leaf), pkt.now + s.interval);
    }
}

control Listen(in packet_t pkt, in message_t msg, inout decision_t next, inout arn_t s) {
    apply {
        if (msg.kind == FAILURE) {
            avoided.write(path_of(pkt.in_port, msg.value[23:8]), (pkt.now + s.avoid_failed) ++ 1w1);
        } else {
            avoid_congestion(pkt.now, s, pkt.in_port, msg.value, msg.tag);
        }
    }
}

#define WEFT_BRIEF "a switch moves a flow off a failed or congested port, or tells the switch upstream to"
#define WEFT_ALL_PACKETS
#define WEFT_STATE arn_t
#define WEFT_PREPARE Parameters
#define WEFT_EVERY_SWITCH Steer
#define WEFT_TRANSIT Notify
#define WEFT_MESSAGE Listen
#include <weft/switch.p4>
