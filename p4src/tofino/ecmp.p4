// Equal-cost multipath for Tofino: the pipeline, with every draw left as the flow's hash made it.
#include "pipeline/types.p4"

control SourceLeaf(inout metadata_t meta, in bit<32> now) { apply {} }

#include "pipeline/switch.p4"
