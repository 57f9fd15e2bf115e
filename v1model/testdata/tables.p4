// A table for each way of looking up. The first byte picks the table, and its action writes the last field.
#include <v1model.p4>

header keys_t { bit<8> which; bit<3> tiny; bit<5> few; bit<16> half; bit<32> word; bit<128> wide; bit<80> result; }
struct headers_t { keys_t k; }
struct meta_t { bit<8> colour; }
#include "plain.p4"

parser Parse(packet_in packet, out headers_t h, inout meta_t m, inout standard_metadata_t std) {
    state start { packet.extract(h.k); transition accept; }
}

control In(inout headers_t h, inout meta_t m, inout standard_metadata_t std) {
    @name(".set") action set(bit<80> value) { h.k.result = value; }
    @name(".small") action small(bit<3> mode, bit<16> value) { h.k.result = (bit<80>)(mode ++ value); }
    @name(".counts") direct_counter(CounterType.packets_and_bytes) counts;
    @name(".policer") direct_meter<bit<8>>(MeterType.packets) policer;
    @name(".police") action police() { policer.read(m.colour); h.k.result = (bit<80>)m.colour; }

#define STRING(text) #text
#define TABLE(id, keys, more) @name(STRING(.id)) table id { key = { keys } actions = { set; small; NoAction; } more }
    TABLE(direct, h.k.tiny : exact; h.k.few : lpm;, size = 64;)
    TABLE(direct_ranked, h.k.tiny : range; h.k.few : ternary;, size = 64;)
    TABLE(bounded, h.k.half : exact;, size = 64;)
    TABLE(of_invalid, h.k.half : exact;, size = 64;)
    TABLE(trie, h.k.word : lpm;, size = 64;)
    TABLE(trie_joined, h.k.half : lpm; h.k.few : exact;, size = 64;)
    TABLE(hashed, h.k.wide : exact; h.k.tiny : exact;, size = 64;)
    TABLE(prefixes, h.k.few : exact; h.k.wide : lpm;, size = 64;)
    TABLE(ranked, h.k.wide : ternary; h.k.half : range; h.k.word : lpm; h.k.tiny : optional;, size = 64;)
    TABLE(aged, h.k.few : exact;, size = 2; counters = counts; support_timeout = true;)
    TABLE(profiled, h.k.few : exact;, @name(".profile") implementation = action_profile(2);)
    TABLE(selected, h.k.few : exact; h.k.half : selector;,
          @name(".selector") implementation = action_selector(HashAlgorithm.identity, 8, 16);)
    @name(".metered") table metered { key = { h.k.few : exact; } actions = { police; } meters = policer; }
    @name(".fixed") table fixed {
        key = { h.k.word : lpm; }
        actions = { set; }
        const entries = { 0x0a000000 &&& 0xff000000 : set(8); 0x0a010000 &&& 0xffff0000 : set(16); }
        const default_action = set(1);
    }

    apply {
        switch (h.k.which) {
            0: { direct.apply(); }
            1: { direct_ranked.apply(); }
            2: { bounded.apply(); }
            3: { trie.apply(); }
            4: { trie_joined.apply(); }
            5: { hashed.apply(); }
            6: { prefixes.apply(); }
            7: { ranked.apply(); }
            8: { if (aged.apply().miss) { std.egress_spec = 1; } }
            9: { profiled.apply(); }
            10: { selected.apply(); }
            11: { metered.apply(); }
            12: { fixed.apply(); }
            13: { h.k.setInvalid(); if (of_invalid.apply().hit) { std.egress_spec = 2; } }
        }
    }
}

V1Switch(Parse(), NoChecksum(), In(), NoEgress(), NoChecksum(), Emit()) main;
