#include "mpi/session.h"

#include "mpi/buffered.h"
#include "mpi/world.h"
#include "runtime/client.h"
#include "runtime/gate.h"
#include "util/text.h"

#include <stdio.h>
#include <string.h>

static const char *const psets[RP_PSET_COUNT] = {"mpi://WORLD", "mpi://SELF"};

int rp_session_init(const rp_info *info, rp_errhandler *handler, rp_session **session)
{
    const char *level = rp_info_value(info, "thread_level");
    if (level &&
        rp_word_index("MPI_THREAD_SINGLE,MPI_THREAD_FUNNELED,MPI_THREAD_SERIALIZED,MPI_THREAD_MULTIPLE", level) < 0)
        return rp_error(RP_ERR_INFO_VALUE, "the thread_level is \"%s\", which is not one of the standard's", level);
    RP_TRY(rp_engine_use(RP_THREAD_MULTIPLE, true));
    rp_gate_enter();
    *session = RP_NEW(rp_session);
    (*session)->errhandler = rp_retain(handler);
    rp_object_register(&(*session)->object, RP_KIND_SESSION);
    rp_gate_leave();
    return RP_SUCCESS;
}

/* Groups and communicators may outlive it, so its few bytes stay. */
int rp_session_finalize(rp_session *session)
{
    rp_buffer_drop(&session->buffer);
    rp_errhandler_release(session->errhandler);
    rp_object_unregister(&session->object);
    rp_engine_let_go();
    return RP_SUCCESS;
}

int rp_session_info(rp_info **info)
{
    rp_hints_get(NULL, RP_MEMORY_KINDS, info);
    rp_info_put(*info, "thread_level", rp_gate.locking ? "MPI_THREAD_MULTIPLE" : "MPI_THREAD_SERIALIZED");
    return RP_SUCCESS;
}

int rp_pset_name(int index, int *room, char *name)
{
    if (index < 0 || index >= RP_PSET_COUNT) return rp_error(RP_ERR_ARG, "there is no process set %d", index);
    if (*room < 0 || (*room && !name)) return rp_error(RP_ERR_ARG, "there is no room for the name");
    *room = snprintf(name, *room, "%s", psets[index]) + 1;
    return RP_SUCCESS;
}

int rp_pset_group(rp_session *session, const char *name, rp_group **group)
{
    bool world = !strcasecmp(name, psets[0]);
    if (!world && strcasecmp(name, psets[1]) != 0) return rp_error(RP_ERR_ARG, "there is no process set %s", name);
    *group = world ? rp_group_of_world() : rp_group_strided(rp_client_rank(), 1, 1);
    (*group)->session = session;
    return RP_SUCCESS;
}

int rp_pset_info(const char *name, rp_info **info)
{
    rp_group *group;
    RP_TRY(rp_pset_group(NULL, name, &group));
    RP_AUTO char *size = rp_format("%d", group->size);
    rp_info_dup(NULL, info);
    rp_info_put(*info, "mpi_size", size);
    return rp_group_release(group);
}
