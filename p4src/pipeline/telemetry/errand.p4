// A pass makes one clone, whose errand is a report, a CNP, or a report and then, by a clone of its own, a CNP.

control WeftSettings(inout metadata_t meta) {
    @name(".weft.set_settings")
    action set_settings(bit<32> node, bit<32> address, bit<40> tick_ns, bit<16> depth_bytes,
                        bit<32> overhead, bit<32> data_overhead, bit<32> least_wire, bit<32> most_wire,
                        tick_t meter_interval,
                        bit<1> host_sinks, bit<16> instructions, bit<16> domain_instructions, bit<5> hop_words,
                        bit<8> max_hops, bit<16> mtu, tick_t burst_interval, tick_t cnp_interval) {
        meta.settings = { node, address, tick_ns, depth_bytes, overhead, data_overhead, least_wire, most_wire,
                          meter_interval, host_sinks, instructions, domain_instructions, hop_words, max_hops, mtu, burst_interval,
                          cnp_interval };
    }
    @name(".weft.settings") table settings {
        actions = { set_settings; NoAction; }
        default_action = NoAction();
    }

    apply { settings.apply(); }
}

#define WEFT_WANTS_REPORT(errand) (errand.tracked == 1 || errand.congested == 1 || errand.drop_reason != 0)
#define WEFT_HAS_ERRAND(errand) (errand.notifies == 1 || WEFT_WANTS_REPORT(errand))

// WeftRunErrand makes a clone into what it was asked to be.
control WeftRunErrand(inout headers_t hdr, inout metadata_t meta, in standard_metadata_t std, in weft_modes_t on) {
    WeftStrip() strip;
    WeftMakeReport() make_report;
    WeftMakeCnp() make_cnp;

    apply {
        strip.apply(hdr);
        hdr.hop.node.setInvalid();
        hdr.hop.ports.setInvalid();
        hdr.hop.latency.setInvalid();
        hdr.hop.queue.setInvalid();
        hdr.hop.arrived.setInvalid();
        hdr.hop.left.setInvalid();
        hdr.hop.interfaces.setInvalid();
        hdr.hop.utilisation.setInvalid();
        hdr.hop.buffer.setInvalid();
        hdr.hop.sent.setInvalid();
        hdr.hop.mbps.setInvalid();
        if (on.in_band && WEFT_WANTS_REPORT(meta.errand)) {
            make_report.apply(hdr, meta, on.int_port);
            meta.errand.tracked = 0;
            meta.errand.congested = 0;
            meta.errand.drop_reason = 0;
        } else if (on.notifies) {
            hdr.report_ipv4.setInvalid();
            hdr.report.setInvalid();
            hdr.report_hop.setInvalid();
            make_cnp.apply(hdr);
            meta.errand.notifies = 0;
            meta.loop_time = std.egress_global_timestamp;
            recirculate_preserving_field_list(KEPT_BY_LOOP);
        }
    }
}
