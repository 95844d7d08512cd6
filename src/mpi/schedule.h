/* A schedule is a list of sends, receives and local steps. An algorithm writes one, and the same schedule then
 * serves the blocking, the non-blocking and the persistent form. It holds wherever the ranks come to live.
 * Steps start in order, and a blocking schedule may take each as soon as it is added. */
#ifndef RP_MPI_SCHEDULE_H
#define RP_MPI_SCHEDULE_H

#include "mpi/op.h"
#include "mpi/request.h"

typedef struct rp_schedule rp_schedule;

/* For a collective: every member must make it in the same order. Check the arguments first, since a schedule can
 * only be launched. */
rp_schedule *rp_schedule_new(rp_comm *comm, rp_form form);

/* For traffic that is not collective over `comm`. */
rp_schedule *rp_schedule_new_on(rp_comm *comm, int channel, int tag, rp_form form);

/* The tag of the steps that follow. */
void rp_schedule_set_tag(rp_schedule *schedule, int tag);

void rp_schedule_send(rp_schedule *schedule, rp_data data, int destination);
void rp_schedule_receive(rp_schedule *schedule, rp_data data, int source);

/* Waits for all messages so far. The second is a receive and then that. */
void rp_schedule_wait(rp_schedule *schedule);
void rp_schedule_await(rp_schedule *schedule, rp_data data, int source);

void rp_schedule_copy(rp_schedule *schedule, rp_data from, rp_data to);

/* As rp_op_apply. A schedule has one operation. */
void rp_schedule_reduce(rp_schedule *schedule, rp_op *op, const char *left, char *right, rp_data out);

/* Receives a peer's value, combines it with ours, and waits. `out` may be ours, but not a buffer that is being sent. */
void rp_schedule_combine(rp_schedule *schedule, rp_op *op, char *ours, rp_data out, int peer, bool theirs_is_left);

/* Memory that lives as long as the schedule. */
void *rp_schedule_allocate(rp_schedule *schedule, size_t size);
rp_data rp_schedule_scratch(rp_schedule *schedule, int64_t count, rp_datatype *type);

/* Keeps a communicator alive as long as the schedule. At most one. */
void rp_schedule_hold(rp_schedule *schedule, rp_comm *comm);

/* Runs the schedule or hands it to the program, by its form. On the program's channel, the status is
 * that of the receive; `status` may be NULL. */
int rp_schedule_launch(rp_schedule *schedule, rp_status *status);

#endif
