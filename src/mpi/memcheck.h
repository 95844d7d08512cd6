/* Sends and receives under the parameter mpi_memchecker, which tell Valgrind's Memcheck who owns a buffer. */
#ifndef RP_MPI_MEMCHECK_H
#define RP_MPI_MEMCHECK_H

#include "mpi/pt2pt.h"
#include "util/params.h"

/* Fails if the parameter is set in a build without Valgrind's header. */
int rp_memcheck_start(void);

int rp_memcheck_send(const rp_data *data, int destination, int tag, rp_comm *comm, rp_send_mode mode, rp_form form);
int rp_memcheck_receive(const rp_data *data, int source, int tag, rp_comm *comm, rp_form form);

RP_INLINE int rp_program_send(rp_data data, int destination, int tag, rp_comm *comm, rp_send_mode mode, rp_form form)
{
    if (rp_likely(!rp_params.mpi_memchecker)) return rp_send(data, destination, tag, comm, mode, form);
    return rp_memcheck_send(&RP_DATA(data.base, data.count, data.type), destination, tag, comm, mode, form);
}

RP_INLINE int rp_program_receive(rp_data data, int source, int tag, rp_comm *comm, rp_status *status, rp_form form)
{
    if (form.kind == RP_BLOCKING || rp_likely(!rp_params.mpi_memchecker))
        return rp_receive(data, source, tag, comm, status, form);
    return rp_memcheck_receive(&RP_DATA(data.base, data.count, data.type), source, tag, comm, form);
}

#endif
