#include "mpi/coll/tree.h"

#include "mpi/coll/team.h"

enum { FAN_BETWEEN_HOSTS = 4 };

/* A descent from the root to one rank. */
typedef struct {
    rp_tree tree;
    rp_branch at, next;
    int rank;
} descent;

static inline void add_part(descent *way, int low, int high)
{
    bool has_head = low <= way->at.head && way->at.head < high;
    rp_branch part = {has_head ? way->at.head : low, low, high};
    if (!has_head && way->at.head == way->rank) way->tree.children[way->tree.count++] = part;
    if (way->rank < low || way->rank >= high) return;
    way->next = part;
    if (!has_head) way->tree.parent = way->at.head, way->tree.own = part;
}

static int host_of(const rp_layout *hosts, int rank)
{
    int low = 0;
    for (int high = hosts->count; high - low > 1;) {
        int middle = (low + high) / 2;
        *(hosts->starts[middle] <= rank ? &low : &high) = middle;
    }
    return low;
}

/* Where the `part`th of `parts` equal parts of a range starts. */
static inline int cut(int first, int count, int part, int parts)
{
    return first + (int)((int64_t)count * part / parts);
}

static void cut_ranks(descent *way, int low, int high, int fan)
{
    int count = high - low, parts = RP_MIN(fan, count);
    for (int i = parts; i--;)
        if (parts == count) add_part(way, low + i, low + i + 1);
        else add_part(way, cut(low, count, i, parts), cut(low, count, i + 1, parts));
}

/* Between hosts, and then between players, so that the parts are subtrees of the order of arithmetic. */
static void cut_knomial(descent *way, rp_shape shape, rp_team team)
{
    int low = way->at.low, high = way->at.high, first = shape.hosts ? host_of(shape.hosts, low) : 0;
    int count = shape.hosts ? host_of(shape.hosts, high - 1) + 1 - first : 1, parts = RP_MIN(FAN_BETWEEN_HOSTS, count);
    if (count > 1) {
        for (int i = parts; i--;)
            add_part(way, shape.hosts->starts[cut(first, count, i, parts)],
                     shape.hosts->starts[cut(first, count, i + 1, parts)]);
        return;
    }
    if (high - low <= shape.fan) return cut_ranks(way, low, high, shape.fan);
    first = rp_player_of(team, low);
    count = rp_player_of(team, high - 1) + 1 - first;
    for (int i = parts = RP_MIN(shape.fan, count); i--;)
        add_part(way, RP_MAX(low, rp_first_of(team, cut(first, count, i, parts))),
                 RP_MIN(high, rp_first_of(team, cut(first, count, i + 1, parts))));
}

/* A head that is in the middle shares its children between the two sides. */
static void cut_around_head(descent *way, int fan)
{
    rp_branch at = way->at;
    if (at.low < at.head && at.head + 1 < at.high) fan = RP_MAX(fan / 2, 1);
    way->next = (rp_branch){at.head, at.head, at.head + 1};
    cut_ranks(way, at.low, at.head, fan);
    cut_ranks(way, at.head + 1, at.high, fan);
}

rp_tree rp_tree_of(rp_schedule *schedule, rp_shape shape, rp_branch whole, int rank, int size)
{
    shape.fan = RP_MAX(shape.fan, shape.kind == RP_KNOMIAL ? 2 : 1);
    int64_t most = RP_MIN(whole.high - whole.low, ((int64_t)shape.fan + FAN_BETWEEN_HOSTS) * RP_RANK_BITS);
    rp_branch *children = rp_schedule_allocate(schedule, most * sizeof *children);
    descent way = {{-1, whole, children, 0}, whole, whole, rank};
    for (; way.at.high - way.at.low > 1; way.at = way.next) {
        if (shape.kind == RP_KNOMIAL) cut_knomial(&way, shape, rp_team_of(size));
        else cut_around_head(&way, shape.fan);
        if (shape.kind == RP_CHAINS) shape.fan = 1;
    }
    return way.tree;
}

void rp_plan_descent(rp_schedule *schedule, const rp_tree *tree, rp_data data)
{
    if (tree->parent >= 0) rp_schedule_await(schedule, data, tree->parent);
    for (int i = 0; i < tree->count; i++) rp_schedule_send(schedule, data, tree->children[i].head);
}
