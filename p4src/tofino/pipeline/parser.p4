parser WeftIngressParser(packet_in packet, out ingress_headers_t hdr, out metadata_t meta,
                         out ingress_intrinsic_metadata_t intrinsic) {
    state start {
        meta = { 0, 0, 0, 0, 0 };
        packet.extract(intrinsic);
        packet.advance(PORT_METADATA_SIZE);
        packet.extract(hdr.ethernet);
        transition select(hdr.ethernet.type) {
            ETHERTYPE_IPV4: ipv4;
            default: accept;
        }
    }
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
        transition select(hdr.ports.dst) {
            UDP_PORT_ROCE: roce;
            default: accept;
        }
    }
    state roce {
        packet.extract(hdr.roce);
        transition accept;
    }
}

// Egress refreshes the checksum, for the TTL as well as the ECN field.
control WeftIngressDeparser(packet_out packet, inout ingress_headers_t hdr, in metadata_t meta,
                            in ingress_intrinsic_metadata_for_deparser_t deparser) {
    apply { packet.emit(hdr); }
}

// Ingress lets only IPv4 through.
parser WeftEgressParser(packet_in packet, out egress_headers_t hdr, out egress_metadata_t meta,
                        out egress_intrinsic_metadata_t intrinsic) {
    state start {
        packet.extract(intrinsic);
        packet.extract(hdr.ethernet);
        packet.extract(hdr.ipv4);
        transition accept;
    }
}

control WeftEgressDeparser(packet_out packet, inout egress_headers_t hdr, in egress_metadata_t meta,
                           in egress_intrinsic_metadata_for_deparser_t deparser) {
    Checksum() checksum;

    apply {
        hdr.ipv4.checksum = checksum.update({
            hdr.ipv4.version, hdr.ipv4.ihl, hdr.ipv4.priority, hdr.ipv4.dscp_low, hdr.ipv4.ecn, hdr.ipv4.length,
            hdr.ipv4.id, hdr.ipv4.flags, hdr.ipv4.fragment, hdr.ipv4.ttl, hdr.ipv4.protocol, hdr.ipv4.src, hdr.ipv4.dst });
        packet.emit(hdr);
    }
}
