/* Matching of messages and receives, in the standard's order and in constant time however long the queues are. */
#ifndef RP_MPI_MATCH_H
#define RP_MPI_MATCH_H

#include "mpi/constants.h"
#include "util/list.h"

#include <stdbool.h>
#include <stdint.h>

/* In a receive's key, the source and the tag may be wildcards. */
typedef struct {
    uint64_t context;
    int source, tag;
} rp_key;

/* A place in a hash table that keeps equal keys in order. */
typedef struct rp_entry {
    rp_key key;
    struct rp_entry *chain;           /* of the oldest entry of a key: the next key in the bucket */
    struct rp_entry *later, *earlier; /* a ring of the entries with this key */
} rp_entry;

typedef struct {
    rp_entry **buckets;
    size_t size, keys;
} rp_table;

/* The four patterns of wildcards. */
enum { RP_PATTERNS = 4 };

/* The caller sets entry.key. */
typedef struct {
    rp_entry entry;
    rp_item item;
    uint64_t order; /* 0 while it is not in the table */
} rp_posted;

/* The caller sets entries[0].key. */
typedef struct {
    rp_item item;
    rp_entry entries[RP_PATTERNS];
} rp_arrived;

/* All zeroes is an empty matcher. */
typedef struct {
    rp_list recent; /* the receives that no message has passed over yet, which are later than those in the table */
    rp_table posted;
    size_t posted_with[RP_PATTERNS];
    uint64_t order;

    rp_list arrivals;
    rp_table arrived;
    unsigned indexed; /* a bit for each pattern under which the arrivals are in the table */
} rp_matcher;

static inline bool rp_key_accepts(rp_key receive, rp_key message)
{
    return receive.context == message.context &&
           (receive.source == message.source || receive.source == RP_ANY_SOURCE) &&
           (receive.tag == message.tag || receive.tag == RP_ANY_TAG);
}

static inline void rp_match_post(rp_matcher *matcher, rp_posted *receive)
{
    receive->order = 0;
    rp_list_append(&matcher->recent, &receive->item);
}

void rp_match_unpost(rp_matcher *matcher, rp_posted *receive);
rp_posted *rp_match_search_posted(rp_matcher *matcher, rp_key message);

/* Removes and returns the oldest receive that accepts the message, or NULL. */
RP_INLINE rp_posted *rp_match_take_posted(rp_matcher *matcher, rp_key message)
{
    rp_item *first = matcher->recent.first;
    if (!first || matcher->posted.keys || !rp_key_accepts(RP_CONTAINER(first, rp_posted, item)->entry.key, message))
        return rp_match_search_posted(matcher, message);
    rp_list_remove(&matcher->recent, first);
    return RP_CONTAINER(first, rp_posted, item);
}

void rp_match_arrive(rp_matcher *matcher, rp_arrived *message);
void rp_match_remove_arrived(rp_matcher *matcher, rp_arrived *message);

/* The oldest message that the receive accepts, or NULL. It stays in the queue. */
rp_arrived *rp_match_find_arrived(rp_matcher *matcher, rp_key receive);

#endif
