// Parsing and the shapes of headers. The first byte picks a feature, and is replaced by a code for the parser's error.
#include <v1model.p4>

error { Odd }
header byte_t { bit<8> value; }
header pair_t { bit<16> value; }
header tag_t { bit<7> value; bit<1> last; }
header option_t { varbit<160> data; }
header_union either_t { byte_t one; pair_t two; }
struct headers_t { byte_t kind; tag_t[3] tags; either_t either; byte_t length; option_t option; option_t copy; either_t[2] list; }
struct meta_t {}
#include "plain.p4"

parser Parse(packet_in packet, out headers_t h, inout meta_t m, inout standard_metadata_t std) {
    @name(".kinds") value_set<bit<8>>(2) kinds;
    state start {
        packet.extract(h.kind);
        transition select(h.kind.value) {
            1: tags; 2: either; 3: option; 4: skip; 5: even; 6: for_ever; 7: bytes; 8: list;
            0x10 &&& 0xf0: tags;
            kinds: either;
            default: accept;
        }
    }
    state tags {
        packet.extract(h.tags.next);
        transition select(h.tags.last.last) { 0: tags; 1: accept; }
    }
    state either { transition select(packet.lookahead<bit<4>>()) { 0: one; default: two; } }
    state one { packet.extract(h.either.one); transition accept; }
    state two { packet.extract(h.either.two); transition accept; }
    state option {
        packet.extract(h.length);
        packet.extract(h.option, (bit<32>)h.length.value);
        transition accept;
    }
    state skip {
        packet.extract(h.length);
        packet.advance((bit<32>)h.length.value);
        transition accept;
    }
    state even {
        packet.extract(h.length);
        verify(h.length.value[0:0] == 0, error.Odd);
        transition accept;
    }
    state for_ever { transition select(h.kind.value) { 6: for_ever; default: accept; } }
    state list {
        packet.extract(h.list.next.one);
        transition select(packet.lookahead<bit<8>>()) { 0xaa: accept; default: list; }
    }
    state bytes {
        packet.extract(h.length);
        transition select(h.length.value) { 0: accept; default: bytes; }
    }
}

control In(inout headers_t h, inout meta_t m, inout standard_metadata_t std) {
    apply {
        if (h.kind.value == 0x11) {
            h.tags.push_front(1);
            h.tags[0] = { 0x7f, 0 };
        } else if (h.kind.value == 0x12) {
            h.tags.pop_front(1);
        } else if (h.kind.value == 0x13) {
            h.tags[h.tags[0].value].value = 0x55;
        } else if (h.kind.value == 0x14 && h.tags[0] == h.tags[1]) {
            h.tags[1].setInvalid();
        } else if (h.list[1].one.isValid()) {
            h.list[0].two = { 0x2222 };
        } else if (h.either.one.isValid()) {
            h.either.two = { 8w0xee ++ h.either.one.value };
        }
        if (h.option.isValid()) {  // the port's bits add headers, in more combinations than get code of their own
            if (std.ingress_port[0:0] == 1) { h.copy.setValid(); h.copy.data = h.option.data; }
            if (std.ingress_port[1:1] == 1) { h.tags[0] = { 1, 0 }; }
            if (std.ingress_port[2:2] == 1) { h.tags[2] = { 2, 0 }; }
            if (std.ingress_port[3:3] == 1) { h.either.one = { 0x33 }; }
            if (std.ingress_port[4:4] == 1) { h.length.setInvalid(); }
        }
        bit<8> code = 0xff;
        if (std.parser_error == error.NoError) { code = 0; }
        if (std.parser_error == error.PacketTooShort) { code = 1; }
        if (std.parser_error == error.StackOutOfBounds) { code = 2; }
        if (std.parser_error == error.HeaderTooShort) { code = 3; }
        if (std.parser_error == error.ParserInvalidArgument) { code = 4; }
        if (std.parser_error == error.Odd) { code = 5; }
        h.kind.value = code;
    }
}

V1Switch(Parse(), NoChecksum(), In(), NoEgress(), NoChecksum(), Emit()) main;
