/* The GPU state of this host's ranks during a checkpoint, a restart or a migration. A rank whose state is not on its
 * GPUs has a record (see accelerator/suspension.h) in the sandbox's directory. The functions with a callback use the
 * workers, and pass it NULL on success. */
#ifndef RP_RUNTIME_NODE_ACCELERATORS_H
#define RP_RUNTIME_NODE_ACCELERATORS_H

#include "cr/holdings.h"
#include "runtime/node/node.h"

typedef void rp_accelerators_callback(const rp_why *failure);

/* Whether any process with these holdings has GPU state. */
bool rp_accelerators_are_used(const rp_holdings *holdings);

/* For a frozen `rank` that has GPU state: fails for any resource that would fail its dump, so that it is not suspended
 * in vain. It also takes the inherited GPU devices from forked children, which outdates `holdings`. */
int rp_accelerators_prepare(const rp_rank *rank, const rp_holdings *holdings, rp_why *why);

/* Moves the GPU state of the ranks that `is_selected` into their host memory, unless one has state that cannot be saved
 * or host memory is short. The ranks must not be frozen. `holdings` is indexed like rp_node.ranks. */
void rp_accelerators_suspend(bool (*is_selected)(const rp_rank *rank), const rp_holdings *holdings,
                             rp_accelerators_callback *callback);

/* Adds the record of a suspended `rank` to its `image_record`. */
int rp_accelerators_add_record(const rp_rank *rank, rp_json *image_record, rp_why *why);

/* Chooses GPUs for the ranks that are to be restored here from `snapshot`, or fails if there are no suitable ones. */
void rp_accelerators_assign(const char *snapshot, rp_accelerators_callback *callback);

/* Returns the state of all suspended and all restored ranks to their GPUs. The ranks must not be frozen. */
void rp_accelerators_resume(rp_accelerators_callback *callback);

#endif
