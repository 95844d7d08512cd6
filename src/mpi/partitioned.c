#include "mpi/partitioned.h"

#include "mpi/pt2pt.h"

#include <string.h>

/* Sends and receives pair up in the order in which they were made, so their number goes into the top of the context. */
enum { NUMBER_SHIFT = 48 };

struct rp_pairing {
    bool sending;
    int peer, tag;
    uint64_t made;
};

typedef struct {
    int count, missing;
    bool ready[];
} partitions;

static int start_send(rp_request *send)
{
    partitions *its = send->owner;
    memset(its->ready, false, its->missing = its->count);
    return its->count ? RP_SUCCESS : rp_send_class.start(send);
}

static int start_receive(rp_request *receive) { return rp_receive_class.start(receive); }
/* Programs written for MPICH look at MPI_ERROR after a call that has succeeded. */
static int collect(rp_request *receive, bool last) { return (void)last, receive->status.with_error = true, RP_SUCCESS; }
static void dispose(rp_request *request) { free(request->owner); }

static const rp_request_class send_class = {start_send, .dispose = dispose},
                              receive_class = {start_receive, .dispose = dispose, collect};

static uint64_t next_number(rp_comm *comm, bool sending, int peer, int tag)
{
    for (struct rp_pairing *each = comm->pairings; each < comm->pairings + comm->pairing_count; each++)
        if (each->sending == sending && each->peer == peer && each->tag == tag) return ++each->made;
    RP_APPEND(comm->pairings, comm->pairing_count, (struct rp_pairing){sending, peer, tag, 0});
    return 0;
}

int rp_partitioned_init(bool sending, rp_data partition, int count, int peer, int tag, rp_comm *comm,
                        rp_request **request)
{
    if (count < 0 || __builtin_mul_overflow(partition.count, count, &partition.count))
        return rp_error(RP_ERR_ARG, "there cannot be %d such partitions", count);
    RP_TRY(rp_check_send(partition, peer, tag, comm));
    rp_request *made = rp_request_new(sending ? &send_class : &receive_class, comm, partition);
    (sending ? rp_address_send : rp_address_receive)(made, comm, RP_CHANNEL_PARTITIONED, peer, tag);
    made->posted.entry.key.context ^= next_number(comm, sending, peer, tag) << NUMBER_SHIFT;
    made->owner = rp_zalloc(1, sizeof(partitions) + count);
    ((partitions *)made->owner)->count = count;
    return rp_request_launch(made, NULL, (rp_form){RP_PERSISTENT, request});
}

static int check_partition(const rp_request *request, int partition)
{
    int count = ((partitions *)request->owner)->count;
    return partition >= 0 && partition < count
               ? RP_SUCCESS
               : rp_error(RP_ERR_ARG, "there is no partition %d among %d", partition, count);
}

int rp_partitioned_ready(rp_request *request, int first, int last, const int *list)
{
    if (request->class != &send_class || !request->active)
        return rp_error(RP_ERR_REQUEST, "the request is not a partitioned send that has been started");
    partitions *its = request->owner;
    for (int at = first; at <= last; at++) {
        int partition = list ? list[at] : at;
        RP_TRY(check_partition(request, partition));
        if (its->ready[partition]) return rp_error(RP_ERR_ARG, "partition %d is ready already", partition);
        its->ready[partition] = true;
        if (!--its->missing) RP_TRY(rp_send_class.start(request));
    }
    return RP_SUCCESS;
}

int rp_partitioned_arrived(rp_request *request, int partition, int *flag)
{
    if (request && request->class != &receive_class)
        return rp_error(RP_ERR_REQUEST, "the request is not a partitioned receive");
    if (request) RP_TRY(check_partition(request, partition));
    if (request && request->active && !request->done) rp_progress_test();
    *flag = !request || !request->active || request->done;
    return RP_SUCCESS;
}
