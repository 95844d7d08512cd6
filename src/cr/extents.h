/* Finds the parts of a mapping that hold data. Reading a hole in shared memory or tmpfs allocates a page, so a
 * checkpoint that read all of a large, sparse mapping would exhaust the host's memory. */
#ifndef RP_CR_EXTENTS_H
#define RP_CR_EXTENTS_H

#include "cr/holdings.h"

typedef struct {
    uint64_t address, size;
} rp_extent;

/* All zeroes is an empty list. */
typedef struct {
    rp_extent *items; /* in ascending order */
    size_t count;
} rp_extents;

#define RP_AUTO_EXTENTS __attribute__((cleanup(rp_extents_free)))
void rp_extents_free(rp_extents *extents);

/* Appends the address ranges of `mapping` outside which it reads as zeroes. That is all of it, unless it is in shared
 * memory or tmpfs. Its process is the caller, or is frozen. */
int rp_extents_find(const rp_holding *mapping, rp_extents *extents, rp_why *why);

bool rp_is_all_zeroes(const void *bytes, size_t size);

#endif
