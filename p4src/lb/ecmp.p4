// Equal-cost multipath: the pipeline with no hook filled in.
#include <weft/hooks.p4>

#define WEFT_BRIEF "a hash of the 5-tuple picks each flow's path"
#define WEFT_IN_ORDER
#include <weft/switch.p4>
