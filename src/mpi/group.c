#include "mpi/group.h"

#include "mpi/error.h"
#include "runtime/client.h"
#include "util/memory.h"

static rp_group empty = {.rank = RP_UNDEFINED, .step = 1};

__attribute__((constructor)) static void predefine(void)
{
    rp_object_predefine(&empty.object, RP_KIND_GROUP, RP_ID_GROUP_EMPTY);
}

rp_group *rp_group_strided(int first, int step, int size)
{
    if (!size) return rp_retain(&empty);
    rp_group *group = RP_NEW(rp_group);
    *group = (rp_group){.size = size, .first = first, .step = step};
    rp_object_register(&group->object, RP_KIND_GROUP);
    group->rank = rp_group_rank_of(group, rp_client_rank());
    return group;
}

rp_group *rp_group_of_world(void) { return rp_group_strided(rp_client_world()->first, 1, rp_client_world()->size); }

rp_group *rp_group_of(const int *world_ranks, int size)
{
    int step = size > 1 ? world_ranks[1] - world_ranks[0] : 1, even = 1;
    while (even < size && world_ranks[even] - world_ranks[even - 1] == step) even++;
    rp_group *group = rp_group_strided(size ? world_ranks[0] : 0, step, size);
    if (even >= size) return group;
    group->members = rp_memdup(world_ranks, size * sizeof *world_ranks);
    group->rank = RP_UNDEFINED;
    for (int i = 0, me = rp_client_rank(); i < size; i++)
        if (world_ranks[i] == me) group->rank = i;
    return group;
}

int rp_group_release(rp_group *group)
{
    if (rp_unreference(&group->object)) free(group->members), free(group->sorted), free(group);
    return RP_SUCCESS;
}

static int by_member(const void *a, const void *b, void *members)
{
    return ((int *)members)[*(const int *)a] - ((int *)members)[*(const int *)b];
}

int rp_group_rank_of(rp_group *group, int world_rank)
{
    if (!group->members) {
        int distance = world_rank - group->first, rank = distance / group->step;
        return distance % group->step || rank < 0 || rank >= group->size ? RP_UNDEFINED : rank;
    }
    if (!group->sorted) {
        group->sorted = rp_alloc(group->size * sizeof(int));
        for (int i = 0; i < group->size; i++) group->sorted[i] = i;
        qsort_r(group->sorted, group->size, sizeof(int), by_member, group->members);
    }
    int low = 0;
    for (int high = group->size; high - low > 1;) {
        int middle = (low + high) / 2;
        *(group->members[group->sorted[middle]] <= world_rank ? &low : &high) = middle;
    }
    return group->members[group->sorted[low]] == world_rank ? group->sorted[low] : RP_UNDEFINED;
}

static int check_rank(const rp_group *group, int rank)
{
    if (rank >= 0 && rank < group->size) return RP_SUCCESS;
    return rp_error(RP_ERR_RANK, "rank %d is not in a group of %d", rank, group->size);
}

static int check_array(int count, bool given)
{
    return count < 0 || (count && !given) ? rp_error(RP_ERR_ARG, "an array of %d ranks is not usable", count) : 0;
}

int rp_group_translate(const rp_group *from, int count, const int *ranks, rp_group *to, int *translated)
{
    RP_TRY(check_array(count, ranks && translated));
    for (int i = 0; i < count; i++) {
        if (ranks[i] != RP_PROC_NULL) RP_TRY(check_rank(from, ranks[i]));
        translated[i] = ranks[i] == RP_PROC_NULL ? RP_PROC_NULL : rp_group_rank_of(to, rp_group_member(from, ranks[i]));
    }
    return RP_SUCCESS;
}

int rp_group_compare(rp_group *a, rp_group *b, int *result)
{
    *result = a->size == b->size ? RP_IDENT : RP_UNEQUAL;
    for (int i = 0; a != b && i < a->size && *result != RP_UNEQUAL; i++) {
        int there = rp_group_rank_of(b, rp_group_member(a, i));
        if (there != i) *result = there == RP_UNDEFINED ? RP_UNEQUAL : RP_SIMILAR;
    }
    return RP_SUCCESS;
}

int rp_group_combine(rp_group *a, rp_group *b, rp_set_operation operation, rp_group **made)
{
    RP_AUTO int *members = rp_zalloc(a->size + b->size, sizeof *members);
    int size = 0;
    for (int i = 0; i < a->size; i++) {
        int member = rp_group_member(a, i);
        if (operation == RP_UNION || (rp_group_rank_of(b, member) != RP_UNDEFINED) == (operation == RP_INTERSECTION))
            members[size++] = member;
    }
    for (int i = 0; operation == RP_UNION && i < b->size; i++)
        if (rp_group_rank_of(a, rp_group_member(b, i)) == RP_UNDEFINED) members[size++] = rp_group_member(b, i);
    *made = rp_group_of(members, size);
    if (size) (*made)->session = a->session ? a->session : b->session;
    return RP_SUCCESS;
}

int rp_group_select(const rp_group *group, int count, const int *ranks, bool including, rp_group **made)
{
    RP_TRY(check_array(count, ranks));
    RP_AUTO bool *named = rp_zalloc(group->size, sizeof *named);
    RP_AUTO int *members = rp_zalloc(group->size, sizeof *members);
    int size = 0;
    for (int i = 0; i < count; i++) {
        RP_TRY(check_rank(group, ranks[i]));
        if (named[ranks[i]]) return rp_error(RP_ERR_RANK, "rank %d is named twice", ranks[i]);
        named[ranks[i]] = true;
        if (including) members[size++] = rp_group_member(group, ranks[i]);
    }
    for (int rank = 0; !including && rank < group->size; rank++)
        if (!named[rank]) members[size++] = rp_group_member(group, rank);
    *made = rp_group_of(members, size);
    if (size) (*made)->session = group->session;
    return RP_SUCCESS;
}

int rp_group_select_ranges(const rp_group *group, int count, int ranges[][3], bool including, rp_group **made)
{
    RP_TRY(check_array(count, ranges));
    RP_AUTO int *ranks = NULL;
    int size = 0;
    for (int i = 0; i < count; i++) {
        int64_t first = ranges[i][0], last = ranges[i][1], step = ranges[i][2];
        if (!step || (last - first) * step < 0) return rp_error(RP_ERR_ARG, "range %d never reaches its end", i);
        /* One rank more than the group holds is enough to be refused below. */
        for (int64_t rank = first; (last - rank) * step >= 0 && size <= group->size; rank += step)
            RP_APPEND(ranks, size, (int)rank);
    }
    return rp_group_select(group, size, ranks, including, made);
}
