// Externs and loops. The first byte picks one, which works on the text "123456789" or the index, into the result.
#include <v1model.p4>

header request_t { bit<8> which; bit<8> index; bit<72> text; bit<96> result; }
header sum_t { bit<16> value; }
struct headers_t { request_t r; sum_t sum; }
struct meta_t {}
struct learned_t { bit<9> port; bit<72> text; }
#include "plain.p4"

parser Parse(packet_in packet, out headers_t h, inout meta_t m, inout standard_metadata_t std) {
    state start { packet.extract(h.r); transition select(h.r.which) { 0x20 &&& 0xfe: sum; default: accept; } }
    state sum { packet.extract(h.sum); transition accept; }
}

control Check(inout headers_t h, inout meta_t m) {
    apply {
        verify_checksum(h.r.which == 0x20, { h.r.text }, h.sum.value, HashAlgorithm.csum16);
        verify_checksum_with_payload(h.r.which == 0x21, { h.r.index, 8w0 }, h.sum.value, HashAlgorithm.csum16);
    }
}

control Sum(inout headers_t h, inout meta_t m) {
    apply {
        update_checksum(h.r.which == 0x20, { h.r.text }, h.sum.value, HashAlgorithm.csum16);
        update_checksum_with_payload(h.r.which == 0x21, { h.r.index, 8w0 }, h.sum.value, HashAlgorithm.csum16);
    }
}

control In(inout headers_t h, inout meta_t m, inout standard_metadata_t std) {
    @name(".wide") register<bit<96>>(4) wide;
    @name(".narrow") register<bit<12>>(100000) narrow;
    @name(".seen") counter(4, CounterType.packets_and_bytes) seen;
    @name(".rate") meter(4, MeterType.bytes) rate;

    action triangle() {
        for (bit<32> i = 0; i < (bit<32>)h.r.text; i = i + 1) {
            h.r.result = h.r.result + (bit<96>)i;
        }
    }

#define HASH(algorithm) hash(h.r.result, HashAlgorithm.algorithm, 64w0, { h.r.text }, 64w0xffffffffffffffff)
    apply {
        bit<32> index = (bit<32>)h.r.index;
        bit<12> cell;
        bit<8> colour;
        switch (h.r.which) {
            1: { HASH(crc32); }
            2: { HASH(crc16); }
            3: { HASH(csum16); }
            4: { HASH(xor16); }
            5: { HASH(identity); }
            6: { hash(h.r.result, HashAlgorithm.crc32, 32w1000, { h.r.text }, index); }
            7: { wide.read(h.r.result, index); wide.write(index, h.r.result + (bit<96>)h.r.text); }
            8: { narrow.read(cell, index); narrow.write(index, cell + 1); h.r.result = (bit<96>)cell; }
            9: { seen.count(index); }
            10: { rate.execute_meter(index, colour); h.r.result = (bit<96>)colour; }
            11: { random(colour, 3, h.r.index); h.r.result = (bit<96>)colour; }
            12: { digest<learned_t>(1, { std.ingress_port, h.r.text }); }
            13: { assert(index == 0); }
            14: { triangle(); }
            default: { h.r.result = (bit<96>)std.checksum_error; }
        }
    }
}

V1Switch(Parse(), Check(), In(), NoEgress(), Sum(), Emit()) main;
