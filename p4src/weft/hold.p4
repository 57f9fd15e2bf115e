// Keeping a packet back. v1model has neither timers nor queues that pause, so there are two ways.
//
// wait() works on every target: the packet goes round a paced internal port and returns to the same hook.
// hold() needs a traffic manager that pauses queues, as Weft's and Tofino 2's do. On BMv2 it does nothing.
#ifndef WEFT_HOLD_P4
#define WEFT_HOLD_P4
#include "hooks.p4"

// wait sends the packet round once, and it comes back with pkt.returned set and pkt.note as given.
// A message goes round the switch's timer port, and is thus a timer. At a destination leaf, a packet goes
// round the loop port of its host, whose eight tiers are each paced at four times the host's link.
void wait(inout decision_t next, in bit<3> tier, in bit<32> note) {
    next.waits = true;
    next.wait_tier = tier;
    next.note = note;
}

// Each port has hold queues 1 to 31. What they hold counts in the buffer and towards PFC. A hold queue is
// paused until it is resumed. It is then served ahead of the normal queue, and pauses again when empty.
typedef bit<5> hold_queue_t;

@name(".weft.tm.hold_depth") register<bit<32>>(MAX_PORTS * 32) tm_hold_depth;
@name(".weft.tm.resume") register<bit<16>>(1) tm_resume;
// Packets that were to be held, and were dropped for lack of room.
@name(".hold_overflow") counter(1, CounterType.packets) hold_overflow;

// hold puts the packet in a hold queue of its port.
void hold(inout decision_t next, in hold_queue_t queue) { next.hold_queue = queue; }

// resume_behind resumes a hold queue of the packet's port as this packet leaves, or is refused by the buffer.
void resume_behind(inout decision_t next, in hold_queue_t queue) { next.resume_queue = queue; }

// resume resumes a hold queue at the end of this pass. A pass resumes at most one: the last.
void resume(in port_t port, in hold_queue_t queue) { tm_resume.write(0, (bit<16>)(port ++ queue)); }

// held_in returns the number of packets in a hold queue.
bit<32> held_in(in port_t port, in hold_queue_t queue) {
    bit<32> packets;
    tm_hold_depth.read(packets, (bit<32>)(port ++ queue));
    return packets;
}

#endif
