/* What a transport implements. A transport gives pairs of ranks an ordered, reliable channel of frames, and may
 * also copy straight between their memories. It lives through
 *
 *     attach -> run -> quiesce -> drain -> detach -> [dump] -> attach ...
 *
 * and keeps nothing from one attachment to the next. One thread at a time calls it. */
#ifndef RP_TRANSPORT_TRANSPORT_H
#define RP_TRANSPORT_TRANSPORT_H

#include "transport/gauge.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Every link carries frames of at least this many bytes. */
enum { RP_FRAME_FLOOR = 1024 };

/* Receives one frame, aligned to 8 bytes and valid until it returns. It may claim and post, but not poll. */
typedef void rp_deliver(int source, const void *frame, size_t size);

/* Where this rank lives for one attachment. Its pointers to data are valid only during attach. */
typedef struct {
    int rank, size;
    uint32_t epoch;              /* never 0, and different for each attachment in a process's life */
    int local_count;             /* the ranks on this host, */
    const int *local_ranks;      /* in ascending order */
    int shared_memory;           /* a descriptor of an empty file that those ranks share, or -1 */
    int daemon;                  /* the PID of a process that they all descend from */
    bool crowded;                /* the ranks here outnumber the processors */
    const char *nearest_devices; /* the RDMA devices near our processors, separated by commas */
    rp_deliver *deliver;

    void (*dial)(int rank);  /* asks the runtime for a connected socket, which comes through `adopt` */
    void (*lost)(int rank);  /* tells it that one has broken */
    void (*remind)(bool on); /* asks it to call `catch_up` soon, even if the program makes no MPI call */
    void (*watch)(int fd);   /* and whenever this is readable; from attach, and with -1 from detach */
} rp_site;

enum { RP_DEPOSIT_LIMIT = 1280 << 10 };

/* A frame in two pieces. Or, if `remote` is not 0, a body for that address in the peer, and then the head as a frame.
 */
typedef struct {
    const void *head, *body;
    size_t head_size, body_size; /* the frame must fit the link's limit, and a body for `remote` the one above */
    uint64_t remote;
} rp_parts;

/* The most ports of RDMA devices that one rank uses. */
enum { RP_RAILS = 4 };

/* Memory that a peer may copy from or to. It lapses at detach. */
typedef struct {
    uint64_t address;
    uint32_t epoch; /* 0: no window */
    uint32_t keyed; /* a bit for each key */
    uint32_t keys[RP_RAILS];
} rp_window;

/* What keeps a window's keys valid, until it is released or its transport detaches. */
typedef struct rp_pin {
    void (*release)(struct rp_pin *pin);
} rp_pin;

typedef enum {
    RP_COPY_DONE,
    RP_COPY_LATER, /* nothing counts as copied; try again after a poll */
    RP_COPY_NEVER, /* frames must do the work */
} rp_copied;

/* The channel to one rank. It belongs to its transport and ends at quiesce. */
typedef struct rp_link {
    /* Returns room for a frame of 1 to frame_limit bytes, aligned to 8, or NULL if there is none now.
     * The caller fills it and posts it before any other call but expose. */
    void *(*claim)(struct rp_link *link, size_t size);
    void (*post)(struct rp_link *link);

    /* Copies to or from a place in the peer's window, all before it returns. It may deliver frames meanwhile. NULL if
     * the link never can. */
    rp_copied (*copy)(struct rp_link *link, bool writing, void *local, const rp_window *window, uint64_t offset,
                      size_t size);

    size_t frame_limit;
    size_t copy_threshold; /* the length from which both ranks copying half may beat frames; 0 if only the receiver can
                              copy */

    rp_gauge *gauge; /* which says whether it does; NULL if that is 0 */
    bool is_local;   /* the two ranks can share memory */

    /* Sends without a copy into a claimed frame. Returns false if there is no room now. NULL if it would not help. */
    bool (*gather)(struct rp_link *link, const rp_parts *parts);

    /* Adds the keys that the peer needs to read this memory. Returns NULL if it cannot. NULL if none are needed. */
    rp_pin *(*expose)(struct rp_link *link, const void *memory, size_t size, rp_window *window);
} rp_link;

typedef struct rp_transport {
    const char *names; /* separated by commas; the first is the usual one */
    const char *help;
    const struct rp_transport *carrier; /* one that it needs attached after it, allowed or not; may be NULL */

    /* Names the devices that this host has for it. May be NULL. */
    void (*describe)(void (*show)(const char *text));

    /* Returns 1 if it can reach any rank from this site, 0 if not (it then gets no other call), or -1. */
    int (*attach)(const rp_site *site, rp_why *why);

    /* Returns the link to a rank, or NULL if this transport does not reach it. Called again only after
     * rp_fabric_relink. */
    rp_link *(*connect)(int rank);

    /* Delivers some of what has arrived, without waiting. Returns whether anything happened. */
    bool (*poll)(void);

    /* Takes over a socket to a rank, which either of the two asked for. May be NULL. */
    void (*adopt)(int rank, int fd);

    /* Sends what it has held back, as far as it can, and sees to what it has asked to have watched. May be NULL. */
    void (*catch_up)(void);

    /* Called when every rank has quiesced: delivers all that was ever posted to this rank. */
    void (*drain)(void);

    /* Gives back every descriptor, mapping and link. */
    void (*detach)(void);
} rp_transport;

extern const rp_transport rp_self_transport, rp_shm_transport, rp_verbs_transport, rp_tcp_transport;

#endif
