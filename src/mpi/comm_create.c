#include "mpi/comm_create.h"

#include "mpi/buffered.h"
#include "mpi/coll/collective.h"
#include "mpi/coll/layout.h"
#include "mpi/progress.h"
#include "mpi/session.h"
#include "mpi/world.h"
#include "runtime/client.h"

#include <string.h>
#include <strings.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

static int check_subgroup(rp_comm *comm, rp_group *group)
{
    for (int i = 0; i < group->size; i++)
        if (rp_group_rank_of(comm->group, rp_group_member(group, i)) == RP_UNDEFINED)
            return rp_error(RP_ERR_GROUP, "member %d of the group is not in the communicator", i);
    return RP_SUCCESS;
}

/* Disjoint communicators can share a context, so one broadcast serves all that a call makes. */
int rp_comm_create(rp_comm *comm, rp_group *group, rp_comm **made)
{
    RP_TRY(check_subgroup(comm, group));
    if (comm->is_inter) return rp_comm_split(comm, group->rank == RP_UNDEFINED ? RP_UNDEFINED : 0, group->rank, made);
    uint64_t context = rp_context_new();
    RP_TRY(rp_bcast(RP_BYTES(&context, sizeof context), 0, comm, RP_FORM_BLOCKING));
    *made = group->rank == RP_UNDEFINED ? NULL : rp_comm_new(rp_retain(group), context, comm);
    return RP_SUCCESS;
}

int rp_comm_create_hidden(rp_comm *comm, rp_comm **made)
{
    RP_TRY(rp_comm_check_kind(comm, false));
    RP_TRY(rp_comm_create(comm, comm->group, made));
    if (*made) (*made)->is_hidden = true;
    return RP_SUCCESS;
}

int rp_comm_create_group(rp_comm *comm, rp_group *group, int tag, rp_comm **made)
{
    RP_TRY(rp_comm_check_kind(comm, false));
    if (tag < 0) return rp_error(RP_ERR_TAG, "the tag is negative");
    RP_TRY(check_subgroup(comm, group));
    *made = NULL;
    if (group->rank == RP_UNDEFINED) return RP_SUCCESS;
    RP_AUTO int *ranks = rp_alloc(group->size * sizeof *ranks);
    for (int i = 0; i < group->size; i++) ranks[i] = rp_group_rank_of(comm->group, rp_group_member(group, i));
    uint64_t context = rp_context_new();
    rp_schedule *schedule = rp_schedule_new_on(comm, RP_CHANNEL_GROUP, tag, RP_FORM_BLOCKING);
    rp_plan_bcast(schedule, RP_BYTES(&context, sizeof context), group->rank, group->size, ranks);
    RP_TRY(rp_schedule_launch(schedule, NULL));
    *made = rp_comm_new(rp_retain(group), context, comm);
    return RP_SUCCESS;
}

int rp_tag_of(const char *text) { return (int)(XXH32(text, strlen(text), 0) & RP_TAG_LIMIT); }

int rp_comm_create_from_group(rp_group *group, const char *tag, const rp_info *info, rp_errhandler *handler,
                              rp_comm **made)
{
    RP_TRY(rp_comm_create_group(&rp_comm_job, group, rp_tag_of(tag), made));
    if (!*made) return RP_SUCCESS;
    (*made)->session = group->session;
    rp_hints_set(&(*made)->hints, info, RP_COMM_HINTS);
    return handler ? rp_errhandler_install(&(*made)->errhandler, RP_KIND_COMM, handler) : RP_SUCCESS;
}

int rp_comm_dup(rp_comm *comm, const rp_info *info, rp_comm **made, rp_form form)
{
    rp_comm *copy = rp_comm_new(rp_retain(comm->group), rp_context_new(), comm), *all = rp_comm_both(comm);
    if (comm->is_inter) rp_comm_set_remote(copy, rp_retain(comm->peers));
    if ((copy->layout = comm->layout)) copy->layout->references++;
    if ((copy->topology = comm->topology)) copy->topology->references++;
    rp_hints_set(&copy->hints, info, RP_COMM_HINTS);
    rp_schedule *schedule = rp_schedule_new(all, form);
    rp_schedule_hold(schedule, copy);
    rp_plan_bcast(schedule, RP_BYTES(&copy->context, sizeof copy->context), all->rank, all->size, NULL);
    int error = rp_schedule_launch(schedule, NULL);
    if (!error) error = rp_attributes_copy(&comm->holder, &copy->holder);
    if (error) rp_attributes_clear(&copy->holder), rp_comm_release(copy);
    else *made = copy;
    return error;
}

typedef struct {
    uint64_t context;
    int color, key, rank, member;
} ballot;

static int by_key(const void *first, const void *second)
{
    const ballot *a = first, *b = second;
    return a->key != b->key ? (a->key < b->key ? -1 : 1) : a->rank - b->rank;
}

/* All get the ballots of both groups, and the first of those has the context. */
static int vote(rp_comm *comm, int color, int key, ballot **all)
{
    rp_comm *voters = rp_comm_both(comm);
    ballot mine = {rp_context_new(), color, key, voters->rank, rp_client_rank()};
    *all = rp_alloc(voters->size * sizeof mine);
    return rp_allgather(RP_BYTES(&mine, sizeof mine), RP_BLOCKS(*all, sizeof mine, rp_byte), voters, RP_FORM_BLOCKING);
}

/* Reorders the ballots. */
static rp_group *elect(ballot *ballots, int count, int color)
{
    int size = 0;
    for (int i = 0; i < count; i++)
        if (ballots[i].color == color) ballots[size++] = ballots[i];
    qsort(ballots, size, sizeof *ballots, by_key);
    RP_AUTO int *members = rp_zalloc(size, sizeof *members);
    for (int i = 0; i < size; i++) members[i] = ballots[i].member;
    return rp_group_of(members, size);
}

int rp_comm_split(rp_comm *comm, int color, int key, rp_comm **made)
{
    if (color < 0 && color != RP_UNDEFINED)
        return rp_error(RP_ERR_ARG, "the color is %d, but must not be negative", color);
    RP_AUTO ballot *all = NULL;
    RP_TRY(vote(comm, color, key, &all));
    *made = NULL;
    if (color == RP_UNDEFINED) return RP_SUCCESS;
    uint64_t context = all[0].context;
    bool first = rp_comm_comes_first(comm);
    rp_group *remote = comm->is_inter ? elect(all + (first ? comm->size : 0), comm->peer_count, color) : NULL;
    if (remote && !remote->size) return rp_group_release(remote);
    *made = rp_comm_new(elect(all + (first ? 0 : comm->peer_count), comm->size, color), context, comm);
    if (remote) rp_comm_set_remote(*made, remote);
    return RP_SUCCESS;
}

int rp_comm_merge(rp_comm *comm, bool high, rp_comm **made)
{
    RP_AUTO ballot *all = NULL;
    RP_TRY(rp_comm_check_kind(comm, true));
    RP_TRY(vote(comm, 0, high, &all));
    uint64_t context = all[0].context;
    *made = rp_comm_new(elect(all, comm->size + comm->peer_count, 0), context, comm);
    return RP_SUCCESS;
}

/* Of the hardware, only hosts are told apart: a rank's place within one would not outlive a restart. */
static int color_for(int type, const rp_info *info)
{
    const char *resource = rp_info_value(info, "mpi_hw_resource_type"), *set = rp_info_value(info, "mpi_pset_name");
    bool guided = type == RP_COMM_TYPE_HW_GUIDED || type == RP_COMM_TYPE_RESOURCE_GUIDED;
    if (type == RP_COMM_TYPE_SHARED || type == RP_COMM_TYPE_HW_UNGUIDED ||
        (guided && resource && (!strcmp(resource, "mpi_shared_memory") || !strcasecmp(resource, RP_HOST_RESOURCE))))
        return rp_engine.host_leader;
    rp_group *members;
    if (type != RP_COMM_TYPE_RESOURCE_GUIDED || !set || rp_pset_group(NULL, set, &members)) return RP_UNDEFINED;
    int first = rp_group_member(members, 0);
    rp_group_release(members);
    return first;
}

int rp_comm_split_type(rp_comm *comm, int type, int key, const rp_info *info, rp_comm **made)
{
    if (type != RP_UNDEFINED && (type < RP_COMM_TYPE_SHARED || type > RP_COMM_TYPE_RESOURCE_GUIDED))
        return rp_error(RP_ERR_ARG, "the split type is not one of the standard's");
    RP_TRY(rp_comm_split(comm, color_for(type, info), key, made));
    if (*made && type == RP_COMM_TYPE_HW_UNGUIDED && (*made)->size == comm->size) rp_comm_release(*made), *made = NULL;
    return *made ? rp_hints_set(&(*made)->hints, info, RP_COMM_HINTS) : RP_SUCCESS;
}

int rp_comm_free(rp_comm *comm)
{
    if (rp_is_predefined(comm)) return rp_error(RP_ERR_COMM, "a predefined communicator cannot be freed");
    RP_TRY(rp_attributes_clear(&comm->holder));
    rp_buffer_drop(&comm->buffer);
    if (comm == rp_comm_parent) rp_comm_parent = NULL;
    rp_comm_release(comm);
    return RP_SUCCESS;
}

int rp_comm_disconnect(rp_comm *comm)
{
    if (!rp_is_predefined(comm)) RP_TRY(rp_barrier(comm, RP_FORM_BLOCKING));
    return rp_comm_free(comm);
}
