/* What can be expected of the place where a file is, or would be. Paths are absolute. These calls do not allocate. */
#ifndef RP_CR_FILES_PLACES_H
#define RP_CR_FILES_PLACES_H

#include <limits.h>
#include <stdbool.h>
#include <sys/types.h>

typedef enum {
    RP_PLACE_NONE,  /* the kernel's or the sandbox's, where nothing is stored */
    RP_PLACE_STORE, /* the file system of the snapshots, which every host has */
    RP_PLACE_NETWORK,
    RP_PLACE_HOST, /* another disk of this host, or its memory */
} rp_place;

/* `store` is the device of the snapshot directory. */
rp_place rp_place_of(const char *path, dev_t store);

/* Whether it is known to be on a disk or in the memory of this host. */
bool rp_place_is_local(const char *path);

/* Returns 1 if it is on NFS, 0 if it is not, or -1 with errno set. */
int rp_place_is_nfs(const char *path);

/* Whether it looks like a host's scratch space, which does not outlast a batch job. */
bool rp_place_is_scratch(const char *path, const char *store);

/* The closest directory above the path that exists, or that cannot be examined because of an I/O error. */
void rp_place_above(const char *path, char directory[PATH_MAX]);

#endif
