/* All transports as one: picks the best for each pair of ranks, and takes them through their life cycle together. */
#ifndef RP_TRANSPORT_FABRIC_H
#define RP_TRANSPORT_FABRIC_H

#include "transport/transport.h"

/* Every transport, best first, ended by NULL. */
extern const rp_transport *const rp_transports[];

/* Only for the inline functions below. */
extern struct rp_fabric {
    rp_link **links;           /* by rank; pages of it that are never touched cost nothing */
    bool (*polls[4])(void);    /* of the attached transports that have a link or may get one unasked, then NULL */
    bool (*costly_poll)(void); /* or NULL */
    uint32_t epoch;
} rp_fabric;

/* Attaches the transports that the parameter btl allows. */
int rp_fabric_attach(const rp_site *site, rp_why *why);

/* From here until attach or continue, no link has room for a frame. */
void rp_fabric_quiesce(void);

/* Takes back a quiesce that no drain has followed. */
void rp_fabric_continue(void);

/* As in rp_transport. */
void rp_fabric_adopt(int rank, int fd);
void rp_fabric_catch_up(void);
void rp_fabric_drain(void);
void rp_fabric_detach(void);

rp_link *rp_fabric_connect(int rank);

/* For transports. */
bool rp_fabric_allows(const rp_transport *transport);
void rp_fabric_poll_also(bool (*costly_poll)(void)); /* it takes a system call, and so is made less often */
void rp_fabric_relink(int rank);                     /* its link is to be asked for again */

/* The link to a rank, not to be kept past the current call into the library. Ends the process if there is no way. */
static inline rp_link *rp_fabric_link(int rank)
{
    rp_link *link = rp_fabric.links[rank];
    return rp_likely(link) ? link : rp_fabric_connect(rank);
}

/* Unless `thorough`, it makes no system call. */
static inline bool rp_fabric_poll(bool thorough)
{
    bool happened = false;
    for (bool (**poll)(void) = rp_fabric.polls; *poll; poll++) happened |= (*poll)();
    if (thorough && rp_fabric.costly_poll) happened |= rp_fabric.costly_poll();
    return happened;
}

/* A window that needs no keys. */
static inline rp_window rp_fabric_expose(const void *memory)
{
    return (rp_window){.address = (uintptr_t)memory, rp_fabric.epoch};
}

static inline bool rp_window_is_open(const rp_window *window) { return window->epoch == rp_fabric.epoch; }
static inline bool rp_window_has_lapsed(const rp_window *window) { return window->epoch && !rp_window_is_open(window); }

#endif
