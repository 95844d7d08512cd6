/* Named places where a test can make a step fail. REPRISE_FAULT=SITE:ACTION[:N] arms the Nth pass (default: the
 * first) of one site in each process. ACTION is "fail", "kill" (the process dies at once) or "stall" (it waits
 * as long as the home directory has a file named stall, into which it writes the site's name). */
#ifndef RP_UTIL_FAULT_H
#define RP_UTIL_FAULT_H

#include "util/status.h"

/* Returns -1 if the site is to fail now, else 0. */
int rp_fault(const char *site, rp_why *why);

#endif
