// The features that the controller switches on. The embedded switch compiles parameters of a bit or so as
// constants, so what hangs on a mode costs nothing while that is off.
struct weft_modes_t {
    bool trims;
    bool limits;    // no traffic manager tells of a full queue, so the pipeline keeps count itself
    bit<32> limit;  // of such a queue, in packets
}

// Clones keep no metadata, so ingress and egress each have an instance.
control WeftModes(out weft_modes_t on) {
    action set_modes(bit<1> trims, bit<1> limits, bit<32> limit) {
        on = { (bool)trims, (bool)limits, limit };
    }
    table modes {
        actions = { set_modes; }
        default_action = set_modes(0, 0, 0);
    }

    apply { modes.apply(); }
}
