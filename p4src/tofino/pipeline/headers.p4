const bit<16> ETHERTYPE_IPV4 = 0x0800;
const bit<8> PROTOCOL_TCP = 6;
const bit<8> PROTOCOL_UDP = 17;
const bit<16> UDP_PORT_ROCE = 4791;
const bit<8> OPCODE_ACK = 0x11;  // requests have lower opcodes; CNPs and credits have higher ones
const bit<2> ECN_CE = 3;

header ethernet_h {
    bit<48> dst;
    bit<48> src;
    bit<16> type;
}

header ipv4_h {
    bit<4> version;
    bit<4> ihl;
    bit<3> priority;  // the top three bits of the DSCP
    bit<3> dscp_low;
    bit<2> ecn;
    bit<16> length;
    bit<16> id;
    bit<3> flags;
    bit<13> fragment;
    bit<8> ttl;
    bit<8> protocol;
    bit<16> checksum;
    bit<32> src;
    bit<32> dst;
}

// TCP and UDP both begin like this.
header ports_h {
    bit<16> src;
    bit<16> dst;
}

// The rest of UDP, and the first byte of the BTH.
header roce_h {
    bit<16> udp_length;
    bit<16> udp_checksum;
    bit<8> opcode;
}

struct ingress_headers_t {
    ethernet_h ethernet;
    ipv4_h ipv4;
    ports_h ports;
    roce_h roce;
}

struct egress_headers_t {
    ethernet_h ethernet;
    ipv4_h ipv4;
}

struct egress_metadata_t {}
