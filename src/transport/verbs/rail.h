/* A rail is one port of an RDMA device. Two ranks join their rails in lanes, by a rule that both can work out. */
#ifndef RP_TRANSPORT_VERBS_RAIL_H
#define RP_TRANSPORT_VERBS_RAIL_H

#include "transport/transport.h"

#include <infiniband/verbs.h>

/* What a peer has to know of a port. */
typedef struct {
    union ibv_gid gid;
    uint32_t max_message;
    uint16_t lid;
    uint16_t speed; /* in Gbit/s, roughly */
    uint8_t link_layer, mtu;
    uint8_t needs_grh;
    uint8_t up;
} rp_port;

/* Asks the device. `gid_index` is the entry of its table that `port->gid` came from. */
void rp_port_query(struct ibv_context *device, int number, rp_port *port, int *gid_index);

/* Whether the parameters allow the port. With `any`, btl_openib_if_include is not asked. */
bool rp_port_is_allowed(const char *device, int number, bool any);

typedef struct {
    int first, second;
} rp_port_match;

/* Pairs ports that are up and can reach each other, each at most once, in the first list's order. Returns how many. */
int rp_ports_match(const rp_port first[RP_RAILS], const rp_port second[RP_RAILS], rp_port_match matches[RP_RAILS]);

#endif
