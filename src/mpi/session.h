/* Sessions. They share the process's one connection to its job. */
#ifndef RP_MPI_SESSION_H
#define RP_MPI_SESSION_H

#include "mpi/comm.h"

typedef struct rp_session {
    rp_object object;
    rp_errhandler *errhandler;
    struct rp_buffer *buffer;
} rp_session;

/* Called outside the gate. */
int rp_session_init(const rp_info *info, rp_errhandler *handler, rp_session **session);
int rp_session_finalize(rp_session *session);
int rp_session_info(rp_info **info);

enum { RP_PSET_COUNT = 2 };
int rp_pset_name(int index, int *room, char *name);
int rp_pset_info(const char *name, rp_info **info);
int rp_pset_group(rp_session *session, const char *name, rp_group **group);

#endif
