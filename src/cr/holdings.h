/* All that the processes of a frozen rank have open or mapped, and their working directories. */
#ifndef RP_CR_HOLDINGS_H
#define RP_CR_HOLDINGS_H

#include "cr/freeze.h"

#include <stdbool.h>

typedef struct {
    enum { RP_HELD_OPEN, RP_HELD_MAPPED, RP_HELD_AS_HOME } how;
    pid_t pid;
    char *path; /* as /proc spells it, but without its mark for a deleted file */
    bool gone;  /* the path no longer leads to it */
    dev_t device;
    ino_t inode;
    mode_t type; /* 0 for a mapping that is gone */
    bool reads, writes;

    int fd;

    uint64_t start, end, offset;
    bool shared, executable;
    bool relinked; /* /proc shows a deleted name, and `path` is another link to the same file */
} rp_holding;

typedef struct {
    int rank;
    rp_holding *items;
    size_t count;
} rp_holdings;

/* One rank among those of its host. */
typedef struct {
    const rp_holdings *own, *all;
    int count;
} rp_neighbourhood;

#define RP_EACH_HOLDING(name, holdings)                                                                                \
    for (const rp_holding *(name) = (holdings)->items; (name) < (holdings)->items + (holdings)->count; (name)++)

/* Fills `holdings`, which is to be freed also after a failure. */
int rp_holdings_read(int rank, const rp_frozen *frozen, rp_holdings *holdings, rp_why *why);
void rp_holdings_free(rp_holdings *holdings);

/* A System V segment's inode is its ID. */
bool rp_holding_is_segment(const rp_holding *held);

/* Whether it is memory that never was a file: a segment, a memfd or a shared anonymous mapping. */
bool rp_holding_is_memory(const rp_holding *held);

/* Whether it is on the kernel's internal tmpfs, as those three are unless they have huge pages. */
bool rp_holding_is_shmem(const rp_holding *held);

/* Whether it is, or was, a file of a mounted tmpfs. */
bool rp_holding_is_on_tmpfs(const rp_holding *held);

/* Whether both are one file or one memory object, by whatever names. */
bool rp_holding_is_same_object(const rp_holding *one, const rp_holding *other);

/* The numbers of the host's ranks that hold the same thing, in a new array. */
rp_json *rp_holders_of(const rp_neighbourhood *host, const rp_holding *held);

/* Fails unless all `holders` are among `present`, since `what` cannot be in two places. */
int rp_holders_check(const rp_json *holders, const rp_json *present, const char *what, rp_why *why);

#endif
