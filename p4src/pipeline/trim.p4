// A data packet that finds its queue full is cut to its headers, and goes on at the priority of ACKs.
// It keeps its UDP length and loses its ICRC, so the receiver knows it by its DSCP.

const bit<16> WEFT_TRIMMED_BYTES = 128;
const bit<6> WEFT_DSCP_TRIMMED = 50;

control WeftTrim(inout headers_t hdr) {
    apply {
        hdr.ipv4.dscp = WEFT_DSCP_TRIMMED;
        bit<16> room = WEFT_TRIMMED_BYTES - weft_link_header_bytes(hdr);
        if (hdr.ipv4.length > room) {
            hdr.ipv4.length = room;
        }
        truncate((bit<32>)WEFT_TRIMMED_BYTES);
    }
}
