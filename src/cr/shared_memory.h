/* Shared memory that has no name: anonymous mappings, memfds and mappings of deleted files.
 *
 * Without root, CRIU cannot open the object behind a mapping. It would read every page, holes included, and restore the
 * mapping of a memfd apart from its descriptor. So it is given the descriptor if the rank has one. Otherwise it is
 * shown an empty object, and the pages that hold data are added to its images afterwards. */
#ifndef RP_CR_SHARED_MEMORY_H
#define RP_CR_SHARED_MEMORY_H

#include "cr/holdings.h"

/* Pages with data, at `offset` in an object and at `address` in the process `pid`. */
typedef struct {
    uint64_t object_id; /* as CRIU knows it */
    uint64_t offset, size;
    pid_t pid;
    uint64_t address;
} rp_shared_run;

/* Ordered by object and offset, without overlaps. */
typedef struct {
    rp_shared_run *items;
    size_t count;
} rp_shared_runs;

#define RP_AUTO_SHARED_RUNS __attribute__((cleanup(rp_shared_runs_free)))
void rp_shared_runs_free(rp_shared_runs *runs);

/* Whether rp_shared_memory_prepare deals with `held`, which is one of `rank`'s. */
bool rp_shared_memory_covers(const rp_holdings *rank, const rp_holding *held);

/* Before the dump. Fills `runs`, for rp_parts_add_shared_memory. */
int rp_shared_memory_prepare(const rp_holdings *rank, rp_shared_runs *runs, rp_why *why);

#endif
