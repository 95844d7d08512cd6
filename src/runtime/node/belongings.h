/* The files of the ranks that arrive on this host. Each call is for a worker, and `order` is the step's message. The
 * first of those ranks also does what the host has to do as a whole. */
#ifndef RP_RUNTIME_NODE_BELONGINGS_H
#define RP_RUNTIME_NODE_BELONGINGS_H

#include "runtime/node/node.h"

bool rp_belongings_is_first(const rp_rank *rank);

/* Everything about the rank, as rp_image_check does it, and the journal. */
int rp_belongings_check(const rp_json *order, const rp_rank *rank, rp_why *why);

/* For the first rank only: takes back what the journal has; and, once every host has, drops the cached names that
 * this has outdated and makes the directories that are still lacking. */
int rp_belongings_undo(const rp_json *order, rp_why *why);
int rp_belongings_provide(const rp_json *order, rp_why *why);

int rp_belongings_roll_back(const rp_json *order, const rp_rank *rank, rp_why *why);

#endif
