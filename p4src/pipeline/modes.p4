// The features that the controller switches on. The embedded switch compiles parameters of a bit or so as
// constants, so what hangs on a mode costs nothing while that is off.
struct weft_modes_t {
    bool trims;
    bool limits;    // no traffic manager tells of a full queue, so the pipeline keeps count itself
    bool in_band;   // INT, and reports to the collector
    bool csig;
    bool notifies;  // Fast CNP
    bit<32> limit;  // of a queue that the pipeline counts, in packets
    bit<16> int_port;
}

// Clones keep no metadata, so ingress and egress each have an instance.
control WeftModes(out weft_modes_t on) {
    action set_modes(bit<1> trims, bit<1> limits, bit<1> in_band, bit<1> csig, bit<1> notifies,
                     bit<32> limit, bit<16> int_port) {
        on = { (bool)trims, (bool)limits, (bool)in_band, (bool)csig, (bool)notifies, limit, int_port };
    }
    table modes {
        actions = { set_modes; }
        default_action = set_modes(0, 0, 0, 0, 0, 0, 0);
    }

    apply { modes.apply(); }
}
