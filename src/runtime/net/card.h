/* A card says how to reach a listening daemon: its identity, its port, and its host's addresses. */
#ifndef RP_RUNTIME_NET_CARD_H
#define RP_RUNTIME_NET_CARD_H

#include "util/json.h"

#include <netinet/in.h>
#include <stdbool.h>

typedef union {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
} rp_address;

/* Shows the interfaces that `include` names, or all if it is empty, but none that `exclude` names. Both are lists of
 * names, which may have wildcards, and subnets. Fails if that leaves none. */
rp_json *rp_card_new(const char *identity, int port, const char *include, const char *exclude, rp_why *why);

typedef struct {
    rp_address address;
    rp_json *entry; /* in the card */
    int64_t merit;
} rp_way;

/* The addresses worth trying from this host, best first, to be freed. Successive calls take turns among the equally
 * good, so that connections spread over them. */
rp_way *rp_card_ways(rp_json *card, size_t *count);

const char *rp_way_name(const rp_way *way);

/* This way did not answer while another did. From now on it comes last. */
void rp_way_demote(const rp_way *way);

/* Whether the text is an address of this host. */
bool rp_address_is_ours(const char *text);

#endif
