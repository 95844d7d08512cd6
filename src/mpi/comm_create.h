/* The calls that make and free communicators. A rank that belongs to none gets NULL. Each `info` may be NULL. */
#ifndef RP_MPI_COMM_CREATE_H
#define RP_MPI_COMM_CREATE_H

#include "mpi/request.h"

/* Makes a communicator of `group` without attributes or topology. Collective over `comm`; ranks may pass disjoint
 * groups. */
int rp_comm_create(rp_comm *comm, rp_group *group, rp_comm **made);

/* One with the ranks of an intracommunicator, for the library's own use. */
int rp_comm_create_hidden(rp_comm *comm, rp_comm **made);

int rp_comm_create_group(rp_comm *comm, rp_group *group, int tag, rp_comm **made);
int rp_comm_create_from_group(rp_group *group, const char *tag, const rp_info *info, rp_errhandler *handler,
                              rp_comm **made);
int rp_comm_dup(rp_comm *comm, const rp_info *info, rp_comm **made, rp_form form);
int rp_comm_split(rp_comm *comm, int color, int key, rp_comm **made);
int rp_comm_split_type(rp_comm *comm, int type, int key, const rp_info *info, rp_comm **made);
int rp_comm_merge(rp_comm *comm, bool high, rp_comm **made);

/* A tag of the job's communicator for a text. */
int rp_tag_of(const char *text);

int rp_comm_free(rp_comm *comm);
int rp_comm_disconnect(rp_comm *comm);

#endif
