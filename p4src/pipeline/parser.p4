parser WeftParser(packet_in packet, out headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    state start {
        packet.extract(hdr.ethernet);
        packet.extract(hdr.ethertype);
        transition select(hdr.ethertype.value) {
            ETHERTYPE_IPV4: ipv4;
#ifdef WEFT_HEADER
            ETHERTYPE_SHIM: shim;
#endif
            default: accept;
        }
    }
#ifdef WEFT_HEADER
    state shim {
        packet.extract(hdr.shim);
        packet.extract(hdr.scheme);
        transition select(hdr.shim.next_type) {
            ETHERTYPE_IPV4: ipv4;
            default: accept;
        }
    }
#endif
    state ipv4 {
        packet.extract(hdr.ipv4);
        transition select(hdr.ipv4.fragment, hdr.ipv4.protocol) {
            (0, PROTOCOL_UDP): udp;
            (0, PROTOCOL_TCP): tcp;
            default: accept;
        }
    }
    state tcp {
        packet.extract(hdr.ports);
        transition accept;
    }
    state udp {
        packet.extract(hdr.ports);
        packet.extract(hdr.udp);
        transition select(hdr.ports.dst) {
            UDP_PORT_ROCE: bth;
            UDP_PORT_MESSAGE: message;
            default: accept;
        }
    }
    state bth {
        packet.extract(hdr.bth);
        transition accept;
    }
    state message {
        packet.extract(hdr.message);
        transition accept;
    }
}

control WeftDeparser(packet_out packet, in headers_t hdr) {
    apply { packet.emit(hdr); }
}

control WeftVerifyChecksum(inout headers_t hdr, inout metadata_t meta) {
    apply {}
}

control WeftUpdateChecksum(inout headers_t hdr, inout metadata_t meta) {
    apply {
        update_checksum(hdr.ipv4.isValid(),
            { hdr.ipv4.version, hdr.ipv4.ihl, hdr.ipv4.dscp, hdr.ipv4.ecn, hdr.ipv4.length, hdr.ipv4.id,
              hdr.ipv4.flags, hdr.ipv4.fragment, hdr.ipv4.ttl, hdr.ipv4.protocol, hdr.ipv4.src, hdr.ipv4.dst },
            hdr.ipv4.checksum, HashAlgorithm.csum16);
    }
}
