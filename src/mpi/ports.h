/* Ports and published names, which are the job's own. The launcher keeps them. */
#ifndef RP_MPI_PORTS_H
#define RP_MPI_PORTS_H

#include "mpi/comm.h"

/* Gives the launcher's answer, which has room for a port's name, or fails with `class` and its reason. */
int rp_petition(const char *const *words, size_t count, int class, char *answer);

int rp_port_open(char *port);
int rp_port_close(const char *port);
int rp_port_use(const char *port, const rp_info *info, bool accepting, int root, rp_comm *comm, rp_comm **made);
int rp_comm_join(int fd, rp_comm **made);

int rp_name_publish(const char *service, const char *port);
int rp_name_withdraw(const char *service);
int rp_name_look_up(const char *service, char *port);

#endif
