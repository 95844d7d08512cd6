/* The start of a System V segment that is the library's own, and that only its owner has attached at a checkpoint.
 * It needs no particular ID, so it can go wherever its rank goes: a restart notes the new one here. */
#ifndef RP_UTIL_MOVABLE_H
#define RP_UTIL_MOVABLE_H

#include <stdint.h>

#define RP_MOVABLE_MAGIC 0x9d3c5e71b04a86f2U

typedef struct {
    uint64_t magic;
    int64_t id;
} rp_movable;

#endif
