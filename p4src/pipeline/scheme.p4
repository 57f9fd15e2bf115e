// Completes the scheme's definitions, so that the rest of the pipeline need not ask which it made.

#ifndef WEFT_BRIEF
#define WEFT_BRIEF "a scheme of your own"
#endif
#ifndef WEFT_HEADER_ID
#define WEFT_HEADER_ID 255
#endif

// The further parameters of a hook, and the arguments for them.
#ifdef WEFT_HEADER
#define HEADER_PARAM , inout WEFT_HEADER h
#define HEADER_ARG , hdr.scheme
#else
#define HEADER_PARAM
#define HEADER_ARG
#endif
#ifdef WEFT_STATE
#define STATE_PARAM , inout WEFT_STATE s
#define STATE_ARG , meta.scheme
#else
#define STATE_PARAM
#define STATE_ARG
#endif

control KeepChoice(in packet_t pkt, inout decision_t next HEADER_PARAM STATE_PARAM) { apply {} }
control LeaveAlone(in departure_t pkt HEADER_PARAM STATE_PARAM) { apply {} }

#ifndef WEFT_EVERY_SWITCH
#define WEFT_EVERY_SWITCH KeepChoice
#endif
#ifndef WEFT_SOURCE_LEAF
#define WEFT_SOURCE_LEAF KeepChoice
#endif
#ifndef WEFT_TRANSIT
#define WEFT_TRANSIT KeepChoice
#endif
#ifndef WEFT_DESTINATION_LEAF
#define WEFT_DESTINATION_LEAF KeepChoice
#endif
#ifndef WEFT_EGRESS
#define WEFT_EGRESS LeaveAlone
#endif

// Features that a scheme does not use are constants, so that p4c leaves them out.
#ifdef WEFT_ALL_PACKETS
const bool HOOKS_SEE_ALL = true;
#else
const bool HOOKS_SEE_ALL = false;
#endif
#ifdef WEFT_HOLD_P4
const bool SCHEME_HOLDS = true;
#else
const bool SCHEME_HOLDS = false;
#endif
#ifdef WEFT_LOAD_P4
const bool SCHEME_READS_LOAD = true;
#else
const bool SCHEME_READS_LOAD = false;
#endif
#ifdef WEFT_MESSAGE
const bool SCHEME_SENDS = true;
#else
const bool SCHEME_SENDS = false;
control IgnoreMessage(in packet_t pkt, in message_t msg, inout decision_t next STATE_PARAM) { apply {} }
#define WEFT_MESSAGE IgnoreMessage
#endif
