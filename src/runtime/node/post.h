/* Tells the ranks' processes which generation of the journal their changes to files go to. */
#ifndef RP_RUNTIME_NODE_POST_H
#define RP_RUNTIME_NODE_POST_H

#include "util/status.h"

/* `generation` is a path, or empty for no journal. */
int rp_post_open(const char *generation, rp_why *why);

/* No rank may be running, unless it stays the same. */
void rp_post_switch(const char *generation);

#endif
