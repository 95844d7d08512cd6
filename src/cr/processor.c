#include "cr/processor.h"

#include "util/memory.h"

#include <string.h>

int rp_processor_check(const char *features, rp_why *why)
{
    RP_AUTO char *found = rp_processor_features(), *here = rp_format(" %s", found), *wanted = rp_strdup(features),
                 *missing = rp_zalloc(strlen(features) + 2, 1);
    for (char *rest = wanted, *name, *end = missing; (name = strtok_r(rest, " ", &rest));) {
        RP_AUTO char *word = rp_format(" %s ", name);
        if (!strstr(here, word)) end = stpcpy(stpcpy(end, " "), name);
    }
    if (!*missing) return 0;
    return rp_fail(why, "this host's processor lacks%s, which the job may be using; restart it on one like the old",
                   missing);
}
