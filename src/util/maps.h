/* The memory mappings of a process. */
#ifndef RP_UTIL_MAPS_H
#define RP_UTIL_MAPS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>
#include <unistd.h>

/* The kernel's page size, which on aarch64 is anything up to 64 KiB. */
#define RP_PAGE ((size_t)getpagesize())

typedef struct {
    uint64_t start, end, offset;
    bool writable, executable, shared;
    dev_t device;
    ino_t inode;      /* 0 for plain memory */
    const char *path; /* or a name such as "[vdso]", or empty */
} rp_mapping;

typedef struct {
    rp_mapping *mappings;
    size_t count;
    char *text;
} rp_maps;

/* Empty if the process is gone. */
rp_maps rp_maps_read(pid_t pid);

#define RP_AUTO_MAPS __attribute__((cleanup(rp_maps_free)))
void rp_maps_free(rp_maps *maps);

/* The mapping that holds an address, or NULL. */
const rp_mapping *rp_maps_find(const rp_maps *maps, uint64_t address);

/* Whether a path from /proc names a file that has been deleted or replaced. */
bool rp_path_is_deleted(const char *path);

#endif
