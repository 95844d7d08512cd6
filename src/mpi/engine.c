#include "mpi/engine.h"

#include "accelerator/detection.h"
#include "mpi/coll/tuning.h"
#include "mpi/device_transfer.h"
#include "mpi/extension.h"
#include "mpi/inbox.h"
#include "mpi/info.h"
#include "mpi/memcheck.h"
#include "mpi/op.h"
#include "mpi/outbox.h"
#include "mpi/progress.h"
#include "mpi/rma/near.h"
#include "runtime/client.h"
#include "runtime/gate.h"
#include "util/counters.h"
#include "util/params.h"

#include <errno.h>
#include <pthread.h>
#include <unistd.h>

struct rp_engine rp_engine;

static int attach(const rp_placement *placement, rp_why *why)
{
    rp_site site = {.rank = rp_client_rank(),
                    .size = rp_client_size(),
                    .epoch = placement->epoch,
                    .local_count = placement->local_count,
                    .local_ranks = placement->local_ranks,
                    .shared_memory = placement->shared_memory,
                    .daemon = placement->daemon,
                    .crowded = placement->crowded,
                    .nearest_devices = placement->nearest_devices,
                    .deliver = rp_inbox_deliver,
                    .dial = rp_client_dial,
                    .lost = rp_client_lost,
                    .remind = rp_client_remind,
                    .watch = rp_client_watch};
    rp_outbox_resize(site.size);
    rp_engine.host_leader = site.local_ranks[0];
    rp_engine.has_neighbours = site.local_count > 1 && rp_fabric_allows(&rp_shm_transport);
    rp_engine.crowded = site.crowded;
    rp_op_choose_kernels();
    rp_progress_set_polite(placement->crowded || rp_params.mpi_yield_when_idle);
    rp_extension_after(placement->provenance != RP_STAYED);
    return rp_fabric_attach(&site, why);
}

/* Sends that were waiting for a connection need not also wait for the program's next call. */
static void catch_up(void)
{
    rp_fabric_catch_up();
    rp_outbox_flush();
}

static void adopt(int rank, int fd)
{
    rp_fabric_adopt(rank, fd);
    catch_up();
}

static void quiesce(void)
{
    rp_fabric_quiesce();
    rp_device_transfer_quiesce();
}

static void resume(void)
{
    rp_fabric_continue();
    rp_extension_called_off();
}

static void drain(void)
{
    rp_fabric_drain();
    rp_extension_before();
}

static void detach(void)
{
    rp_device_transfer_detach();
    rp_near_let_go();
    rp_fabric_detach();
}

static void unplug(void) { rp_fabric_drain(), detach(); }

static const rp_client_hooks hooks = {
    attach, adopt, catch_up, quiesce, resume, drain, detach, unplug, rp_extension_is_holding, rp_progress_assist};

static struct {
    pthread_mutex_t starting;
    bool prepared, stopped;
    bool lasting; /* there may be further sessions, so it runs until the process ends */
    _Atomic int users;
    pid_t owner;
} engine = {.starting = PTHREAD_MUTEX_INITIALIZER};

void rp_describe_job(void)
{
    RP_AUTO char *size = rp_format("%d", rp_client_world()->size);
    rp_info_put(&rp_info_env, "command", program_invocation_name);
    rp_info_put(&rp_info_env, "maxprocs", size);
}

int rp_engine_prepare(void)
{
    rp_why why;
    if (!engine.prepared && rp_client_prepare(&why)) return rp_error(RP_ERR_OTHER, "%s", why.text);
    engine.prepared = true;
    return RP_SUCCESS;
}

/* From inside the gate. */
static void stop(void)
{
    rp_extension_close();
    if (rp_params.mpi_show_counters) rp_counters_show(rp_client_rank());

    /* Until all ranks are here, one of them may still need a buffered or abandoned send of ours. */
    rp_device_transfer_quiesce();
    rp_client_finalize();
    for (long nap = 0; !rp_client_is_released();) rp_progress_doze(&nap);
    rp_client_stop();
    engine.stopped = true;
}

static void stop_at_exit(int status, void *unused)
{
    (void)unused;
    if (status || engine.users || engine.stopped || engine.owner != getpid()) return;
    rp_gate_enter();
    stop();
    rp_gate_leave();
}

static int start(int thread_level)
{
    rp_why why;
    RP_TRY(rp_engine_prepare());
    RP_TRY(rp_memcheck_start());
    RP_TRY(rp_tuning_start());
    bool has_loaded_libraries = rp_accelerator_may_be_loaded();
    rp_gate_setup(thread_level == RP_THREAD_MULTIPLE);
    if (rp_client_start(&hooks, &why)) return rp_error(RP_ERR_OTHER, "%s", why.text);

    rp_gate_enter();                                                   /* opens when the whole job has joined */
    if (!has_loaded_libraries) rp_accelerator_skip_loaded_libraries(); /* such as the providers of libibverbs */
    rp_comm_open_job();
    rp_describe_job();
    rp_gate_leave();
    engine.owner = getpid();
    rp_engine.running = true;
    return RP_SUCCESS;
}

int rp_engine_use(int thread_level, bool lasting)
{
    if (engine.stopped)
        return rp_error(RP_ERR_OTHER, "after MPI_Finalize, a session can begin only if one had begun before it");
    pthread_mutex_lock(&engine.starting);
    int error = rp_engine.running ? RP_SUCCESS : start(thread_level);
    if (!error && lasting && !engine.lasting) engine.lasting = true, on_exit(stop_at_exit, NULL);
    engine.users += !error;
    pthread_mutex_unlock(&engine.starting);
    return error;
}

void rp_engine_let_go(void)
{
    if (!--engine.users && !engine.lasting) stop();
}
