#include "runtime/net/card.h"

#include "util/file.h"
#include "util/memory.h"
#include "util/text.h"

#include <arpa/inet.h>
#include <fnmatch.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <string.h>
#include <sys/stat.h>

typedef struct {
    int family, bits;
    unsigned char bytes[16];
} subnet;

typedef struct {
    char *name;
    subnet net;
    bool loopback;
    int64_t speed; /* in Mbit/s, or 0 if the kernel does not say */
} interface;

static interface *interfaces;
static size_t interface_count;

static int size_of(int family) { return family == AF_INET ? 4 : 16; }

static void *bytes_of(struct sockaddr *address, int family)
{
    return family == AF_INET ? (void *)&((rp_address *)address)->v4.sin_addr : &((rp_address *)address)->v6.sin6_addr;
}

/* ADDRESS or ADDRESS/BITS */
static bool parse_subnet(const char *text, subnet *net)
{
    RP_AUTO char *copy = rp_strdup(text);
    char *length = copy;
    strsep(&length, "/");
    *net = (subnet){.family = strchr(copy, ':') ? AF_INET6 : AF_INET};
    int64_t bits = size_of(net->family) * 8L;
    if (inet_pton(net->family, copy, net->bytes) != 1 || (length && !rp_parse_integer(length, 0, bits, &bits)))
        return false;
    net->bits = (int)bits;
    return true;
}

static bool contains(const subnet *net, const subnet *address)
{
    for (int bit = 0; bit < net->bits; bit++)
        if ((net->bytes[bit / 8] ^ address->bytes[bit / 8]) & 0x80 >> bit % 8) return false;
    return net->family == address->family;
}

static int64_t speed_of(const char *name)
{
    RP_AUTO char *path = rp_format("/sys/class/net/%s/speed", name), *text = rp_read_file(path, 64, NULL);
    int64_t speed;
    return text && rp_parse_integer(rp_trim(text), 1, INT32_MAX - 1, &speed) ? speed : 0;
}

static void survey(void)
{
    struct ifaddrs *all;
    if (interfaces || getifaddrs(&all)) return;
    for (struct ifaddrs *each = all; each; each = each->ifa_next) {
        int family = each->ifa_addr ? each->ifa_addr->sa_family : AF_UNSPEC;
        if ((family != AF_INET && family != AF_INET6) || !(each->ifa_flags & IFF_UP)) continue;
        subnet net = {.family = family};
        memcpy(net.bytes, bytes_of(each->ifa_addr, family), size_of(family));
        if (family == AF_INET6 && IN6_IS_ADDR_LINKLOCAL(bytes_of(each->ifa_addr, family))) continue;
        const unsigned char *mask = bytes_of(each->ifa_netmask, family);
        for (int i = 0; i < size_of(family); i++) net.bits += __builtin_popcount(mask[i]);
        RP_APPEND(
            interfaces, interface_count,
            (interface){rp_strdup(each->ifa_name), net, each->ifa_flags & IFF_LOOPBACK, speed_of(each->ifa_name)});
    }
    freeifaddrs(all);
}

/* Equal for processes that share a network stack. */
static const char *stack_name(void)
{
    static char *name;
    if (name) return name;
    struct stat info = {0};
    RP_AUTO char *boot = rp_read_file("/proc/sys/kernel/random/boot_id", 64, NULL);
    stat("/proc/self/ns/net", &info);
    return name = rp_format("%s %ju", boot ? rp_trim(boot) : "", (uintmax_t)info.st_ino);
}

static bool is_named(const interface *candidate, const char *list)
{
    RP_AUTO char *copy = rp_strdup(list);
    for (char *rest = copy; rest;) {
        const char *word = rp_trim(strsep(&rest, ","));
        subnet net;
        if (parse_subnet(word, &net) ? contains(&net, &candidate->net) : !fnmatch(word, candidate->name, 0))
            return true;
    }
    return false;
}

rp_json *rp_card_new(const char *identity, int port, const char *include, const char *exclude, rp_why *why)
{
    RP_AUTO_JSON rp_json *card = json_object_new_object();
    rp_json *addresses = json_object_new_array();
    rp_json_set(card, "identity", identity);
    rp_json_set(card, "stack", stack_name());
    rp_json_set(card, "port", port);
    rp_json_set(card, "addresses", addresses);
    survey();
    rp_explain(why, "no network interface is left of these:");
    for (const interface *each = interfaces; each < interfaces + interface_count; each++) {
        char text[INET6_ADDRSTRLEN];
        inet_ntop(each->net.family, each->net.bytes, text, sizeof text);
        rp_explain(why, "%s %s (%s/%d)", why->text, each->name, text, each->net.bits);
        if ((*include && !is_named(each, include)) || is_named(each, exclude)) continue;
        rp_json *entry = json_object_new_object();
        rp_json_set(entry, "address", (char *)text);
        rp_json_push(addresses, entry);
    }
    return rp_json_length(addresses) ? json_object_get(card) : NULL;
}

static const interface *owner_of(const subnet *address)
{
    survey();
    for (const interface *each = interfaces; each < interfaces + interface_count; each++)
        if (contains(address, &each->net)) return each;
    return NULL;
}

bool rp_address_is_ours(const char *text)
{
    subnet address;
    return parse_subnet(text, &address) && owner_of(&address);
}

/* An address that another host shares with us, as loopback and a container bridge do, cannot lead there. Of the
 * rest, one on a subnet of ours beats one behind a router, then speed counts, and then IPv4 comes first. */
static int64_t merit_of(const subnet *address, bool same_stack)
{
    const interface *owner = owner_of(address);
    if (owner && !same_stack) return -1;
    int64_t link = 1;
    for (const interface *each = interfaces; each < interfaces + interface_count; each++)
        if (contains(&each->net, address)) link = RP_MAX(link, 2 + (each->loopback ? INT32_MAX : each->speed));
    return 2 * link + (address->family == AF_INET);
}

static int best_first(const void *first, const void *second)
{
    const rp_way *a = first, *b = second;
    return a->merit != b->merit ? (a->merit < b->merit) - (a->merit > b->merit)
                                : strcmp(rp_way_name(a), rp_way_name(b));
}

rp_way *rp_card_ways(rp_json *card, size_t *count)
{
    const rp_json *addresses = rp_json_field(card, "addresses");
    rp_way *ways = rp_zalloc(rp_json_length(addresses) + 1, sizeof *ways);
    *count = 0;
    RP_JSON_EACH (entry, addresses) {
        subnet address;
        if (!parse_subnet(rp_json_text(entry, "address"), &address)) continue;
        rp_way way = {.address.v6 = {address.family, htons(rp_json_int(card, "port"))},
                      entry,
                      merit_of(&address, !strcmp(rp_json_text(card, "stack"), stack_name()))};
        memcpy(bytes_of(&way.address.any, address.family), address.bytes, size_of(address.family));
        if (rp_json_int(entry, "demoted")) way.merit = 0;
        if (way.merit >= 0) ways[(*count)++] = way;
    }
    qsort(ways, *count, sizeof *ways, best_first);
    size_t equals = 1, turn = rp_json_int(card, "turn");
    while (equals < *count && ways[equals].merit == ways[0].merit) equals++;
    rp_way chosen = ways[turn % equals];
    ways[turn % equals] = ways[0];
    ways[0] = chosen;
    rp_json_set(card, "turn", turn + 1);
    return ways;
}

const char *rp_way_name(const rp_way *way) { return rp_json_text(way->entry, "address"); }

void rp_way_demote(const rp_way *way) { rp_json_set(way->entry, "demoted", true); }
