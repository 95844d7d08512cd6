/* Files that CRIU is to open in place of others while it works on one rank. The library that is preloaded into it
 * looks for each absolute path under this directory, and follows the symbolic link that it finds. */
#ifndef RP_CR_SWAPS_H
#define RP_CR_SWAPS_H

#include "cr/holdings.h"

#define RP_ENV_SWAPS "REPRISE_SWAPS"

/* CRIU opens /proc/PID/map_files/RANGE from that directory to learn what is mapped, and from /proc/PID to read shared
 * memory. For the second, the link has this after its name. */
#define RP_SWAPS_CONTENTS_SUFFIX ".contents"

/* To be freed. */
char *rp_swaps_directory(int rank);

int rp_swaps_add(int rank, const char *path, const char *substitute, rp_why *why);

/* Changes what CRIU reads about a mapping: that it is of the file `path`, or with RP_AS_MEMORY that it is of no file,
 * or with NULL that there is none. */
#define RP_AS_MEMORY "[memory]"
int rp_swaps_remap(int rank, const rp_holding *mapping, const char *path, rp_why *why);

/* Makes CRIU take the object that `descriptor` has open for the one behind `mapping`. */
int rp_swaps_provide_descriptor(int rank, const rp_holding *mapping, const rp_holding *descriptor, rp_why *why);

/* Makes CRIU find no data in the shared memory behind `mapping`. */
int rp_swaps_hide_contents(int rank, const rp_holding *mapping, rp_why *why);

#endif
