#include "mpi/sendrecv.h"

#include "mpi/pt2pt.h"
#include "mpi/schedule.h"

int rp_sendrecv(rp_data out, int destination, int out_tag, rp_data in, int source, int in_tag, bool replacing,
                rp_comm *comm, rp_status *status, rp_form form)
{
    RP_TRY(rp_check_send(out, destination, out_tag, comm));
    RP_TRY(rp_check_receive(in, source, in_tag, comm));
    rp_schedule *schedule = rp_schedule_new_on(comm, RP_CHANNEL_PROGRAM, out_tag, form);
    if (replacing && destination != RP_PROC_NULL) {
        out = rp_schedule_scratch(schedule, rp_data_size(in), rp_byte);
        rp_schedule_copy(schedule, in, out);
    }
    rp_schedule_send(schedule, out, destination);
    rp_schedule_set_tag(schedule, in_tag);
    (source == RP_PROC_NULL ? rp_schedule_receive : rp_schedule_await)(schedule, in, source);
    return rp_schedule_launch(schedule, status);
}
