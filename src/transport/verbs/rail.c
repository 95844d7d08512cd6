#include "transport/verbs/rail.h"

#include "util/memory.h"
#include "util/params.h"
#include "util/text.h"

#include <netinet/in.h>
#include <string.h>

/* RoCE v2 can be routed, and IPv4 is what clusters have set up. An entry without an address counts for nothing. */
static int merit_of(const struct ibv_gid_entry *entry)
{
    struct in6_addr address;
    memcpy(&address, &entry->gid, sizeof address);
    return (entry->gid_type == IBV_GID_TYPE_ROCE_V2) * 4 + (IN6_IS_ADDR_V4MAPPED(&address)    ? 3
                                                            : IN6_IS_ADDR_LINKLOCAL(&address) ? 1
                                                                                              : 2);
}

/* A table may have hundreds of entries, of which the first few are in use. */
static int choose_gid(struct ibv_context *device, int number, const struct ibv_port_attr *state)
{
    enum { ENTRIES_TRIED = 32 };
    int64_t given;
    if (rp_parse_integer(rp_params.btl_openib_gid_index, 0, UINT8_MAX, &given)) return (int)given;
    int best = 0, best_merit = 0;
    for (int index = 0;
         state->link_layer == IBV_LINK_LAYER_ETHERNET && index < RP_MIN(state->gid_tbl_len, ENTRIES_TRIED); index++) {
        struct ibv_gid_entry entry;
        if (!ibv_query_gid_ex(device, number, index, &entry, 0) && merit_of(&entry) > best_merit)
            best = index, best_merit = merit_of(&entry);
    }
    return best;
}

/* Both are given as one bit of a mask. */
static int speed_of(const struct ibv_port_attr *state)
{
    static const int widths[] = {1, 4, 8, 12, 2}, rates[] = {2, 4, 8, 10, 14, 25, 50, 100};
    int width = ffs(state->active_width) - 1, rate = ffs(state->active_speed) - 1;
    return (width >= 0 && width < (int)RP_LENGTH(widths) ? widths[width] : 1) * (rate >= 0 ? rates[rate] : 1);
}

void rp_port_query(struct ibv_context *device, int number, rp_port *port, int *gid_index)
{
    struct ibv_port_attr state;
    *port = (rp_port){0};
    if (ibv_query_port(device, number, &state) || state.state != IBV_PORT_ACTIVE) return;
    *gid_index = choose_gid(device, number, &state);
    if (ibv_query_gid(device, number, *gid_index, &port->gid) || !port->gid.global.interface_id) return;
    bool ethernet = state.link_layer == IBV_LINK_LAYER_ETHERNET;
    *port = (rp_port){port->gid,
                      state.max_msg_sz,
                      state.lid,
                      speed_of(&state),
                      ethernet ? IBV_LINK_LAYER_ETHERNET : IBV_LINK_LAYER_INFINIBAND,
                      state.active_mtu,
                      ethernet || state.flags & IBV_QPF_GRH_REQUIRED,
                      true};
}

bool rp_port_is_allowed(const char *device, int number, bool any)
{
    RP_AUTO char *port = rp_format("%s:%d", device, number);
    const char *include = rp_params.btl_openib_if_include, *exclude = rp_params.btl_openib_if_exclude;
    return (any || !*include || rp_word_index(include, device) >= 0 || rp_word_index(include, port) >= 0) &&
           rp_word_index(exclude, device) < 0 && rp_word_index(exclude, port) < 0;
}

/* 0 if there is no way between them. On InfiniBand the subnet decides. On Ethernet, the more of their addresses two
 * ports share, the likelier they are to be on one plane of the network. */
static int affinity(const rp_port *a, const rp_port *b)
{
    if (!a->up || !b->up || a->link_layer != b->link_layer) return 0;
    if (a->link_layer == IBV_LINK_LAYER_INFINIBAND) return a->gid.global.subnet_prefix == b->gid.global.subnet_prefix;
    if (!a->gid.global.subnet_prefix != !b->gid.global.subnet_prefix) return 0; /* IPv4 and IPv6 */
    int bytes = 0;
    while (bytes < (int)sizeof a->gid && a->gid.raw[bytes] == b->gid.raw[bytes]) bytes++;
    return 1 + bytes;
}

int rp_ports_match(const rp_port first[RP_RAILS], const rp_port second[RP_RAILS], rp_port_match matches[RP_RAILS])
{
    int partner[RP_RAILS] = {0}, count = 0; /* of each of the first, plus 1 */
    for (unsigned taken = 0;;) {
        rp_port_match best = {0};
        int best_affinity = 0;
        for (int i = 0; i < RP_RAILS * RP_RAILS; i++) {
            rp_port_match each = {i / RP_RAILS, i % RP_RAILS};
            int value = partner[each.first] || taken >> each.second & 1
                            ? 0
                            : affinity(&first[each.first], &second[each.second]);
            if (value > best_affinity) best = each, best_affinity = value;
        }
        if (!best_affinity) break;
        partner[best.first] = best.second + 1;
        taken |= 1U << best.second;
    }
    for (int i = 0; i < RP_RAILS; i++)
        if (partner[i]) matches[count++] = (rp_port_match){i, partner[i] - 1};
    return count;
}
