#include "transport/fabric.h"

#include "util/memory.h"
#include "util/params.h"
#include "util/text.h"

#include <pthread.h>
#include <string.h>

const rp_transport *const rp_transports[] = {&rp_self_transport, &rp_shm_transport, &rp_verbs_transport,
                                             &rp_tcp_transport, NULL};

struct rp_fabric rp_fabric;

static struct {
    int rank, size;
    const rp_transport *attached[RP_LENGTH(rp_transports)];
    rp_link **set_aside; /* the links, while quiesced */
} fabric;

static void *claim_nothing(rp_link *link, size_t size)
{
    (void)link, (void)size;
    return NULL;
}

static rp_link closed_link = {.claim = claim_nothing, .frame_limit = RP_FRAME_FLOOR};

bool rp_fabric_allows(const rp_transport *transport)
{
    const char *list = rp_params.btl;
    if (!*list || transport == &rp_self_transport) return true;
    bool excluding = *list == '^';
    RP_AUTO char *names = rp_strdup(transport->names);
    for (char *rest = names; rest;)
        if (rp_word_index(list + excluding, strsep(&rest, ",")) >= 0) return !excluding;
    return excluding;
}

static void start_polling(const rp_transport *transport)
{
    bool (**slot)(void) = rp_fabric.polls;
    while (*slot) slot++;
    *slot = transport->poll;
}

/* The program may fork while the service thread attaches or detaches. A transport closes its descriptors in the
 * child, and must find them in one piece. */
static pthread_mutex_t changing = PTHREAD_MUTEX_INITIALIZER;
static void lock(void) { pthread_mutex_lock(&changing); }
static void unlock(void) { pthread_mutex_unlock(&changing); }
__attribute__((constructor)) static void prepare_for_forks(void) { pthread_atfork(lock, unlock, unlock); }

static int attach_all(const rp_site *site, rp_why *why)
{
    fabric.rank = site->rank;
    fabric.size = site->size;
    free(rp_fabric.links);
    rp_fabric = (struct rp_fabric){.links = rp_zalloc(site->size, sizeof(rp_link *)), .epoch = site->epoch};
    const rp_transport **next = fabric.attached;
    for (const rp_transport *const *transport = rp_transports; *transport; transport++) {
        bool carries = next > fabric.attached && next[-1]->carrier == *transport;
        bool covered = next > fabric.attached && site->local_count == site->size &&
                       (site->size == 1 || next[-1] == &rp_shm_transport);
        int reaches = carries || (!covered && rp_fabric_allows(*transport)) ? (*transport)->attach(site, why) : 0;
        if (reaches < 0) return -1;
        if (!reaches) continue;
        *next++ = *transport;
        if (*transport != &rp_self_transport && *transport != &rp_tcp_transport) start_polling(*transport);
    }
    return 0;
}

int rp_fabric_attach(const rp_site *site, rp_why *why)
{
    lock();
    int result = attach_all(site, why);
    unlock();
    return result;
}

rp_link *rp_fabric_connect(int rank)
{
    if (fabric.set_aside || !fabric.attached[0]) return &closed_link;
    for (const rp_transport **transport = fabric.attached; *transport; transport++) {
        rp_link *link = (*transport)->connect(rank);
        if (!link) continue;
        /* Most ranks never write to themselves, and need not poll for it. */
        if (*transport == &rp_self_transport) start_polling(*transport);
        return rp_fabric.links[rank] = link;
    }
    rp_die("rank %d cannot reach rank %d with btl = \"%s\"; allow more transports, or leave that parameter unset",
           fabric.rank, rank, rp_params.btl);
}

void rp_fabric_adopt(int rank, int fd)
{
    const rp_transport **transport = fabric.attached;
    while (*transport && !(*transport)->adopt) transport++;
    if (!*transport)
        rp_die("rank %d is called by rank %d over TCP, which btl = \"%s\" rules out", fabric.rank, rank, rp_params.btl);
    (*transport)->adopt(rank, fd);
}

void rp_fabric_poll_also(bool (*costly_poll)(void)) { rp_fabric.costly_poll = costly_poll; }
void rp_fabric_relink(int rank) { (fabric.set_aside ? fabric.set_aside : rp_fabric.links)[rank] = NULL; }

void rp_fabric_catch_up(void)
{
    for (const rp_transport **transport = fabric.attached; *transport; transport++)
        if ((*transport)->catch_up) (*transport)->catch_up();
}

void rp_fabric_quiesce(void)
{
    fabric.set_aside = rp_fabric.links;
    rp_fabric.links = rp_zalloc(fabric.size, sizeof(rp_link *));
}

void rp_fabric_continue(void)
{
    free(rp_fabric.links);
    rp_fabric.links = fabric.set_aside;
    fabric.set_aside = NULL;
}

void rp_fabric_drain(void)
{
    for (const rp_transport **transport = fabric.attached; *transport; transport++) (*transport)->drain();
}

void rp_fabric_detach(void)
{
    if (!fabric.set_aside) rp_fabric_quiesce();
    lock();
    for (const rp_transport **transport = fabric.attached; *transport; transport++) (*transport)->detach();
    unlock();
    free(fabric.set_aside);
    fabric.set_aside = NULL;
    memset(fabric.attached, 0, sizeof fabric.attached);
    memset(rp_fabric.polls, 0, sizeof rp_fabric.polls);
    rp_fabric.costly_poll = NULL;
}
