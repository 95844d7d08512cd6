/* Intercommunicators between groups that have none yet. */
#ifndef RP_MPI_BRIDGE_H
#define RP_MPI_BRIDGE_H

#include "mpi/request.h"

/* How one group's leader reaches the other's. It counts only at the leader. */
typedef struct {
    int error; /* if there is one, the whole group gets it instead */
    rp_comm *comm;
    int rank, tag;
} rp_crossing;

/* Collective over both groups. */
int rp_bridge(rp_comm *local, int leader, rp_crossing crossing, rp_comm **made);

int rp_intercomm_create(rp_comm *local, int leader, rp_comm *peer, int remote_leader, int tag, rp_comm **made);
int rp_intercomm_create_from_groups(rp_group *local, int leader, rp_group *remote, int remote_leader, const char *tag,
                                    const rp_info *info, rp_errhandler *handler, rp_comm **made);

#endif
