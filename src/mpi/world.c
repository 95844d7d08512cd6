#include "mpi/world.h"

#include "mpi/coll/collective.h"
#include "mpi/coll/tuning.h"
#include "mpi/face.h"
#include "mpi/info.h"
#include "mpi/spawn.h"
#include "runtime/client.h"
#include "runtime/gate.h"
#include "util/clock.h"
#include "util/cpu.h"

#include <sys/utsname.h>

struct rp_world rp_world;

/* Ranks that chose different algorithms would take each other's messages for something else. */
static int compare_tuning(void)
{
    int64_t ours = rp_tuning_fingerprint(), least, greatest;
    if (!ours) return RP_SUCCESS;
    struct rp_tuning *tuning = rp_comm_world.tuning;
    rp_comm_world.tuning = NULL;
    int error = rp_range_of(ours, &least, &greatest, &rp_comm_world);
    rp_comm_world.tuning = tuning;
    return error || least == greatest
               ? error
               : rp_error(RP_ERR_OTHER,
                          "the ranks have different rules or forced algorithms; give all hosts the same file");
}

int rp_init(int required, int *provided)
{
    if (rp_world.initialized) return rp_error(RP_ERR_OTHER, "MPI can be initialized only once");
    if (required != RP_THREAD_SINGLE && required != RP_THREAD_FUNNELED && required != RP_THREAD_SERIALIZED &&
        required != RP_THREAD_MULTIPLE)
        return rp_error(RP_ERR_ARG, "the thread level is not one of the standard's");
    RP_TRY(rp_engine_use(required, false));
    rp_gate_enter();
    rp_comms_open();
    rp_world.thread_level = required;
    rp_world.main_thread = pthread_self();
    rp_world.initialized = true;
    int error = compare_tuning();
    if (!error) error = rp_meet_parents();
    rp_gate_leave();
    if (provided) *provided = required;
    return error;
}

int rp_world_check(void)
{
    if (!rp_world.initialized) return rp_error(RP_ERR_OTHER, "called before MPI_Init");
    return rp_world.finalized ? rp_error(RP_ERR_OTHER, "called after MPI_Finalize") : RP_SUCCESS;
}

int rp_finalize(void)
{
    RP_TRY(rp_world_check());
    RP_TRY(rp_attributes_clear(&rp_comm_self.holder));
    RP_TRY(rp_attributes_clear(&rp_comm_world.holder));

    rp_engine_let_go();
    rp_comms_close();
    rp_world.finalized = true;
    return RP_SUCCESS;
}

int rp_comm_attribute(const rp_comm *comm, int key, void **value, int *found)
{
    static int64_t answers[RP_UNIVERSE_SIZE - RP_TAG_UB + 1];
    int answer;
    switch (key) {
    case RP_TAG_UB: answer = RP_TAG_LIMIT; break;
    case RP_IO: answer = rp_face_constant(RP_GROUP_RANK, RP_ANY_SOURCE); break;
    case RP_HOST: answer = rp_face_constant(RP_GROUP_RANK, RP_PROC_NULL); break;
    case RP_WTIME_IS_GLOBAL: answer = false; break;
    case RP_APPNUM: answer = rp_client_program(); break;
    case RP_LASTUSEDCODE: answer = rp_face_constant(RP_GROUP_ERROR, rp_error_last_code()); break;
    case RP_UNIVERSE_SIZE: answer = rp_client_size(); break;
    default: return rp_attribute_get(&comm->holder, key, value, found);
    }
    answers[key - RP_TAG_UB] = answer;
    return rp_attribute_give(&answers[key - RP_TAG_UB], value, found);
}

int rp_processor_name(char *name, int room, int *length)
{
    struct utsname host;
    uname(&host);
    return rp_give_string(host.nodename, name, room, length);
}

int rp_hardware_info(rp_info **info) { return rp_hints_get(NULL, RP_HOST_RESOURCE "=true", info); }

int rp_alloc_mem(int64_t size, void **memory)
{
    if (size < 0) return rp_error(RP_ERR_ARG, "the size is negative");
    return posix_memalign(memory, RP_CACHE_LINE, size) ? rp_error(RP_ERR_NO_MEM, "cannot get %zu bytes", (size_t)size)
                                                       : 0;
}

double rp_wtick(void)
{
    struct timespec resolution;
    clock_getres(CLOCK_MONOTONIC, &resolution);
    return (double)resolution.tv_sec + (double)resolution.tv_nsec / RP_SECOND;
}
