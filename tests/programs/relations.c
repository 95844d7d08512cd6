/* Intercommunicators, ports, graphs, sessions, the rarer kinds of request, and the tool interface. */
#include "harness.h"

#include <stdio.h>

SCENARIO(intercommunicators)
{
    char port[MPI_MAX_PORT_NAME];
    int sum, merged_rank, remote_size, odd = rank % 2;
    MPI_Comm half, both, merged;
    if (size < 2) return;
    MPI_Comm_split(WORLD, odd, rank, &half);
    if (!rank) MPI_Open_port(MPI_INFO_NULL, port), MPI_Publish_name("even", MPI_INFO_NULL, port);
    MPI_Barrier(WORLD);
    if (odd) MPI_Lookup_name("even", MPI_INFO_NULL, port);
    (odd ? MPI_Comm_connect : MPI_Comm_accept)(port, MPI_INFO_NULL, 0, half, &both);
    MPI_Comm_remote_size(both, &remote_size);
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, both);
    CHECK(remote_size == (size + odd) / 2 && sum == remote_size * (remote_size - odd));
    MPI_Intercomm_merge(both, odd, &merged);
    MPI_Comm_rank(merged, &merged_rank);
    CHECK(merged_rank == rank / 2 + odd * remote_size);
    if (!rank) MPI_Unpublish_name("even", MPI_INFO_NULL, port), MPI_Close_port(port);
    MPI_Comm_free(&merged), MPI_Comm_disconnect(&both), MPI_Comm_free(&half);
}

SCENARIO(unanswered_port)
{
    char port[MPI_MAX_PORT_NAME];
    MPI_Comm made = WORLD;
    MPI_Info info;
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Open_port(MPI_INFO_NULL, port);
    MPI_Info_create(&info), MPI_Info_set(info, "timeout", "0.1");
    FAILS(MPI_ERR_PORT, MPI_Comm_connect(port, info, 0, WORLD, &made));
    CHECK(made == MPI_COMM_NULL);
    MPI_Info_free(&info), MPI_Close_port(port);
}

/* Nearly always waiting for the launcher. */
SCENARIO(names)
{
    char service[32], port[MPI_MAX_PORT_NAME];
    snprintf(service, sizeof service, "of %d", rank);
    MPI_Publish_name(service, MPI_INFO_NULL, service);
    for (int i = 0; i < 50; i++) MPI_Lookup_name(service, MPI_INFO_NULL, port), CHECK(!strcmp(port, service));
    MPI_Unpublish_name(service, MPI_INFO_NULL, service);
}

SCENARIO(graphs)
{
    int got = -1;
    MPI_Comm ring;
    MPI_Request request;
    MPI_Dist_graph_create(WORLD, 1, &previous, (int[]){1}, &rank, (int[]){7}, MPI_INFO_NULL, false, &ring);
    MPI_Ineighbor_alltoall(&(int){rank + turn}, 1, MPI_INT, &got, 1, MPI_INT, ring, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(got == previous + turn);
    MPI_Comm_free(&ring);
}

static int query(void *state, MPI_Status *status) { return MPI_Status_set_elements(status, MPI_INT, *(int *)state); }
static int forget(void *state) { return *(int *)state = 0; }
static int refuse(void *state, int complete) { return (void)state, (void)complete, MPI_SUCCESS; }

SCENARIO(generalized)
{
    int state = 3, count;
    MPI_Request request;
    MPI_Status status;
    MPI_Grequest_start(query, forget, refuse, &state, &request);
    MPI_Barrier(WORLD);
    MPI_Grequest_complete(request);
    MPI_Wait(&request, &status);
    MPI_Get_count(&status, MPI_INT, &count);
    CHECK(count == 3 && !state);
}

#if MPI_VERSION >= 4
SCENARIO(partitioned)
{
    enum { PARTS = 4, PART = 9000 };
    static char out[PARTS * PART], in[PARTS * PART];
    MPI_Request requests[2];
    MPI_Status statuses[2];
    MPI_Psend_init(out, PARTS, PART, MPI_CHAR, next, 1, WORLD, MPI_INFO_NULL, &requests[0]);
    MPI_Precv_init(in, PARTS / 2, 2L * PART, MPI_CHAR, previous, 1, WORLD, MPI_INFO_NULL, &requests[1]);
    MPI_Startall(2, requests);
    fill(out, sizeof out, rank);
    for (int part = PARTS; part--;) MPI_Pready(part, requests[0]);
    MPI_Waitall(2, requests, statuses);
    CHECK(holds(in, sizeof in, previous));
    MPI_Request_free(&requests[0]), MPI_Request_free(&requests[1]);
}

static void refuse_odd_thread_level(void)
{
    MPI_Info info;
    MPI_Session session;
    MPI_Info_create(&info), MPI_Info_set(info, "thread_level", "many");
    FAILS(MPI_ERR_INFO_VALUE, MPI_Session_init(info, MPI_ERRORS_RETURN, &session));
    MPI_Info_free(&info);
}

SCENARIO(sessions)
{
    refuse_odd_thread_level();
    int sum;
    MPI_Session session;
    MPI_Group group;
    MPI_Comm comm;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "test", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Allreduce(&turn, &sum, 1, MPI_INT, MPI_SUM, comm);
    CHECK(sum == turn * size);
    MPI_Comm_free(&comm), MPI_Group_free(&group), MPI_Session_finalize(&session);
}
#endif

/* A counter goes on counting over a restart. */
SCENARIO(tools)
{
    static MPI_T_pvar_session session;
    static const char *const names[] = {"sm_bytes", "tcp_bytes", "verbs_bytes"};
    static MPI_T_pvar_handle counters[LENGTH(names)];
    static unsigned long long before;
    unsigned long long now = 0, part;
    char value[2048];
    int index, count;
    MPI_T_cvar_handle parameter;
    if (!turn) {
        MPI_Info hints;
        MPI_Comm_get_info(WORLD, &hints), MPI_Info_get_nkeys(hints, &count);
        CHECK(count > 0);
        while (count--) MPI_Info_get_nthkey(hints, count, value), CHECK(strlen(value) < MPI_MAX_INFO_KEY);
        MPI_Info_free(&hints);
        CHECK(MPI_T_cvar_get_num(&count) == MPI_T_ERR_NOT_INITIALIZED);
        MPI_T_init_thread(MPI_THREAD_SINGLE, &count), MPI_T_pvar_session_create(&session);
        for (int i = 0; i < LENGTH(names); i++) {
            CHECK(MPI_T_pvar_get_index(names[i], MPI_T_PVAR_CLASS_COUNTER, &index) == MPI_SUCCESS);
            MPI_T_pvar_handle_alloc(session, index, NULL, &counters[i], &count);
        }
        MPI_T_pvar_start(session, MPI_T_PVAR_ALL_HANDLES);
    }
    MPI_Barrier(WORLD);
    for (int i = 0; i < LENGTH(names); i++) MPI_T_pvar_read(session, counters[i], &part), now += part;
    CHECK(now > before || size == 1);
    before = now;
    CHECK(MPI_T_cvar_get_index("btl_openib_gid_index", &index) == MPI_SUCCESS);
    MPI_T_cvar_handle_alloc(index, NULL, &parameter, &count), MPI_T_cvar_read(parameter, value);
    CHECK(!strcmp(value, "auto") && MPI_T_cvar_write(parameter, "1") == MPI_T_ERR_CVAR_SET_NEVER);
    MPI_T_cvar_handle_free(&parameter);
}
