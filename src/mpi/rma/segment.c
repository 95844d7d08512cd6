#include "mpi/rma/segment.h"

#include "mpi/coll/collective.h"
#include "mpi/engine.h"
#include "mpi/extension.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/shm.h>

char *rp_segment_new(int64_t size, int *id)
{
    if ((*id = shmget(IPC_PRIVATE, RP_MAX(size, 1), 0600)) < 0) return NULL;
    char *memory = shmat(*id, NULL, 0);
    shmctl(*id, IPC_RMID, NULL); /* Linux lets others attach it still */
    return memory == (char *)-1 ? (*id = -1, NULL) : memory;
}

static int attach_all(int64_t size, rp_comm *comm, char **memory)
{
    int64_t first, last;
    RP_TRY(rp_range_of(rp_engine.host_leader, &first, &last, comm));
    if (first != last)
        return rp_error(RP_ERR_RMA_SHARED,
                        "ranks %d and %d of the job are on different hosts, perhaps since a restart; split by "
                        "MPI_COMM_TYPE_SHARED again",
                        (int)first, (int)last);
    int id = -1;
    char *attached = comm->rank ? NULL : rp_segment_new(size, &id);
    int64_t cause = !comm->rank && id < 0 ? errno : 0;
    RP_TRY(rp_bcast(RP_BYTES(&id, sizeof id), 0, comm, RP_FORM_BLOCKING));
    if (comm->rank && id >= 0) attached = shmat(id, NULL, 0);
    if (id >= 0 && attached == (char *)-1) cause = errno;
    else if (id >= 0) *memory = attached;
    RP_TRY(rp_combine_numbers(&cause, 1, RP_ID_MAX, comm));
    return cause ? rp_error(RP_ERR_NO_MEM, "cannot share %" PRId64 " bytes: %s", size, strerror((int)cause))
                 : RP_SUCCESS;
}

/* No snapshot may fall between the look at the hosts and the last rank's attaching. */
int rp_segment_make(int64_t size, rp_comm *comm, char **memory)
{
    rp_checkpoint_hold();
    int error = attach_all(size, comm, memory);
    rp_checkpoint_release();
    return error;
}

void rp_segment_release(char *memory) { shmdt(memory); }
