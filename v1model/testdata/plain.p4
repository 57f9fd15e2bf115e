// The stages that a test program does not care about. Include this after headers_t and meta_t.
control NoChecksum(inout headers_t h, inout meta_t m) { apply {} }
control NoEgress(inout headers_t h, inout meta_t m, inout standard_metadata_t std) { apply {} }
control Emit(packet_out packet, in headers_t h) { apply { packet.emit(h); } }
