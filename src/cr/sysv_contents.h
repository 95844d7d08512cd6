/* The file that holds the contents of a System V segment: for each extent with data, its offset and its size as two
 * 64-bit numbers, and then its bytes. */
#ifndef RP_CR_SYSV_CONTENTS_H
#define RP_CR_SYSV_CONTENTS_H

#include "util/status.h"

#include <stdbool.h>
#include <stddef.h>

/* Stores the segment that the caller has attached at `memory`, durably. */
int rp_sysv_contents_store(const char *path, const char *memory, size_t size, rp_why *why);

/* Fills a new segment, without touching pages that are to be zero. Unless `has_extents`, the file is just the segment's
 * bytes, as releases up to 0.2.0 wrote it. */
int rp_sysv_contents_load(const char *path, bool has_extents, char *memory, size_t size, rp_why *why);

#endif
