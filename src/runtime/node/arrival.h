/* Bringing ranks from a snapshot into this host's vacant seats, at a restart or in a migration. */
#ifndef RP_RUNTIME_NODE_ARRIVAL_H
#define RP_RUNTIME_NODE_ARRIVAL_H

#include "runtime/node/node.h"

/* Does this host's work for a step from CHECK to RESTORE of `order`, which must stay valid until `done`. */
void rp_arrival_work(rp_step step, const rp_json *order, void (*done)(const rp_why *failure));

#endif
