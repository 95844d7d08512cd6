/* Windows as objects. access.h has what is done to them, and epoch.h when. */
#ifndef RP_MPI_RMA_WINDOW_H
#define RP_MPI_RMA_WINDOW_H

#include "mpi/progress.h"
#include "mpi/request.h"

#define RP_WIN_HINTS                                                                                                   \
    RP_MEMORY_KINDS "no_locks=false\naccumulate_ordering=rar,raw,war,waw\naccumulate_ops=same_op_no_op\n"              \
                    "same_size=false\nsame_disp_unit=false\nalloc_shared_noncontig=false\n"                            \
                    "mpi_accumulate_granularity=0\nmpi_assert_memory_alloc_kinds"

/* One rank's part, as all know it. */
typedef struct {
    struct rp_win *window; /* both are addresses in that rank */
    char *base;
    int64_t size, unit;
    void *segment; /* see near.h; or NULL */
    int64_t segment_id;
    bool is_on_device; /* `base` is in device memory, which only its owner can access */
} rp_part;

/* What all who touch one rank's part must agree on. */
typedef struct {
    _Atomic int readers;    /* that hold the lock; -1 for a writer */
    _Atomic bool contended; /* orders are waiting for it */
    _Atomic bool updating;  /* an atomic operation is under way */
} rp_guard;

typedef enum { RP_UNLOCKED, RP_LOCKED_UNCHECKED, RP_LOCKED_SHARED, RP_LOCKED_EXCLUSIVE } rp_lock;

/* What this rank has going with one other. */
typedef struct {
    /* As its origin. */
    rp_lock lock;
    bool acquiring;     /* the lock has yet to be granted */
    bool started;       /* it is in the group of MPI_Win_start */
    bool dirty;         /* it may not have carried out all that we sent */
    bool behind;        /* it may still be at orders from before the last fence */
    bool touched;       /* it is in the list of those */
    uint32_t looked_at; /* the epoch of the transports for which the next two hold */
    rp_guard *guard;    /* NULL unless this rank can reach it, */
    char *memory;       /* and so the part */
    int pending;        /* messages to and from it */

    struct rp_visit *visit; /* as its target; made on first use */
} rp_partner;

typedef struct {
    char *start, *end;
} rp_region;

typedef struct rp_win {
    rp_holder holder;
    rp_item item; /* in near.c */
    rp_errhandler *errhandler;
    rp_comm *comm; /* the window's own */
    rp_info *hints;
    int flavor;
    int64_t answers[5]; /* for the predefined attributes */
    rp_part *parts;     /* by rank */
    rp_partner *partners;
    char *shared; /* all parts, one after another, if they can be reached directly */
    int64_t *shared_offsets;
    rp_region *regions; /* of a dynamic window */
    int region_count;

    /* As an origin. */
    bool fenced, locked_all, checks_all, started;
    int locks;
    int *touched, touched_count;
    int *targets, target_count; /* of MPI_Win_start */
    int last_tag;
    bool has_stored; /* directly, since the last memory fence */

    /* As a target. */
    rp_guard *guard, own_guard;
    bool heard_of_orders; /* at the present fence */
    int fences;           /* the origins that are held up at one */
    rp_list lock_queue;
    rp_request **exposure; /* from MPI_Win_post on: the receive of each origin's end */
    int exposure_count;
} rp_win;

/* `base` is taken for a window that is created, and given for one that is allocated. Each `info` may be NULL. */
int rp_win_make(int flavor, void **base, int64_t size, int64_t unit, const rp_info *info, rp_comm *comm,
                rp_win **window);
int rp_win_free(rp_win *window);

int rp_win_attach(rp_win *window, void *base, int64_t size);
int rp_win_detach(rp_win *window, const void *base);

/* Whether all these bytes are attached to a dynamic window here. */
bool rp_win_covers(const rp_win *window, const char *start, const char *end);

int rp_win_query(const rp_win *window, int rank, int64_t *size, int64_t *unit, void **base);

/* As rp_attribute_get, and knows the predefined keys. */
int rp_win_attribute(const rp_win *window, int key, void **value, int *found);

#endif
