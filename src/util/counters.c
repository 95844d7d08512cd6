#include "util/counters.h"

#include "util/status.h"

#include <inttypes.h>

struct rp_counters rp_counters;

void rp_counters_show(int rank)
{
    rp_why line = {.text = ""};
#define RP_COUNTER(name) rp_explain(&line, "%s " #name "=%" PRIu64, line.text, rp_counters.name);
#include "util/counters.def"
#undef RP_COUNTER
    rp_say("counters: rank=%d%s", rank, line.text);
}
