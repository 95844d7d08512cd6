#include "mpi/ports.h"

#include "mpi/bridge.h"
#include "mpi/comm_create.h"
#include "mpi/extension.h"
#include "mpi/pt2pt.h"
#include "runtime/client.h"
#include "runtime/gate.h"
#include "util/clock.h"
#include "util/text.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <sys/socket.h>

#define PORT_PREFIX "reprise:"
#define SECONDS_PER_LOOK 0.25
enum { PORT_SIZE = 64 };

static bool busy; /* another thread is waiting for an answer */

int rp_petition(const char *const *words, size_t count, int class, char *answer)
{
    long nap = 0;
    rp_why text;
    bool granted = false;
    while (busy) rp_progress_doze(&nap);
    busy = true;
    rp_checkpoint_hold(); /* no snapshot may have the petition without its answer */
    if (!rp_client_petition(words, count, &text))
        while (!rp_client_reply(&granted, &text)) rp_progress_doze(&nap);
    rp_checkpoint_release();
    busy = false;
    if (!granted) return rp_error(class, "%s", text.text);
    return answer ? rp_give_string(text.text, answer, RP_MAX_PORT_NAME, &(int){0}) : RP_SUCCESS;
}

#define PETITION(class, answer, ...)                                                                                   \
    rp_petition((const char *[]){__VA_ARGS__}, RP_LENGTH(((const char *[]){__VA_ARGS__})), class, answer)

int rp_name_publish(const char *service, const char *port)
{
    return PETITION(RP_ERR_SERVICE, NULL, "publish", service, port);
}
int rp_name_withdraw(const char *service) { return PETITION(RP_ERR_SERVICE, NULL, "withdraw", service); }
int rp_name_look_up(const char *service, char *port) { return PETITION(RP_ERR_NAME, port, "look up", service); }

/* An open port is published under its own name, with the rank that listens there. */
int rp_port_open(char *port)
{
    uint64_t serial = 0;
    (void)!getrandom(&serial, sizeof serial, 0);
    RP_AUTO char *rank = rp_format("%d", rp_client_rank());
    snprintf(port, PORT_SIZE, PORT_PREFIX "%016" PRIx64, serial);
    return PETITION(RP_ERR_PORT, NULL, "publish", port, rank);
}

int rp_port_close(const char *port) { return PETITION(RP_ERR_PORT, NULL, "withdraw", port); }

static rp_crossing crossing_at(const char *port)
{
    char rank[RP_MAX_PORT_NAME];
    if (!port || strncmp(port, PORT_PREFIX, strlen(PORT_PREFIX)) != 0 || rp_name_look_up(port, rank))
        return (rp_crossing){.error = rp_error(RP_ERR_PORT, "no rank of this job has that port open")};
    return (rp_crossing){RP_SUCCESS, &rp_comm_job, (int)strtol(rank, NULL, 10), rp_tag_of(port)};
}

/* A synchronous send, which can be taken back when the port closes or the time is up. */
static int knock(const char *port, rp_crossing crossing, const rp_info *info)
{
    const char *limit = rp_info_value(info, "timeout");
    double patience = INFINITY, start = rp_now(), looked = start;
    if (limit && !rp_parse_duration(limit, &patience)) return rp_error(RP_ERR_INFO_VALUE, "the timeout is not a time");
    rp_request *send = rp_request_new(&rp_send_class, crossing.comm, RP_BYTES(NULL, 0));
    rp_address_send(send, crossing.comm, RP_CHANNEL_KNOCK, crossing.rank, crossing.tag);
    send->synchronous = true;
    send->class->start(send);
    for (long nap = 0; !send->done; rp_progress_doze(&nap)) {
        if (rp_now() < looked + SECONDS_PER_LOOK) continue;
        looked = rp_now();
        if (looked > start + patience || crossing_at(port).error) rp_outbox_cancel(send);
    }
    bool unanswered = send->status.cancelled;
    rp_request_delete(send);
    return unanswered ? rp_error(RP_ERR_PORT, "the port has closed, or nobody has accepted in time") : RP_SUCCESS;
}

static int answer_knock(rp_crossing *crossing)
{
    if (crossing->rank != rp_client_rank())
        return rp_error(RP_ERR_PORT, "another rank than the root has opened that port");
    rp_status status;
    rp_request *receive = rp_request_new(&rp_receive_class, crossing->comm, RP_BYTES(NULL, 0));
    rp_address_receive(receive, crossing->comm, RP_CHANNEL_KNOCK, RP_ANY_SOURCE, crossing->tag);
    RP_TRY(rp_request_launch(receive, &status, RP_FORM_BLOCKING));
    crossing->rank = status.source;
    return RP_SUCCESS;
}

int rp_port_use(const char *port, const rp_info *info, bool accepting, int root, rp_comm *comm, rp_comm **made)
{
    rp_crossing crossing = comm->rank == root ? crossing_at(port) : (rp_crossing){0};
    if (comm->rank == root && !crossing.error)
        crossing.error = accepting ? answer_knock(&crossing) : knock(port, crossing, info);
    return rp_bridge(comm, root, crossing, made);
}

/* With a process of another job, there is no communicator. */
int rp_comm_join(int fd, rp_comm **made)
{
    char ours[PORT_SIZE] = "", theirs[PORT_SIZE + 1] = "";
    RP_TRY(rp_port_open(ours));
    rp_gate_leave();
    bool traded =
        send(fd, ours, PORT_SIZE, MSG_NOSIGNAL) == PORT_SIZE && recv(fd, theirs, PORT_SIZE, MSG_WAITALL) == PORT_SIZE;
    rp_gate_enter();
    rp_crossing crossing = crossing_at(theirs);
    crossing.tag ^= rp_tag_of(ours);
    int error = !traded          ? rp_error(RP_ERR_OTHER, "the other end of the socket has not called MPI_Comm_join")
                : crossing.error ? RP_SUCCESS
                                 : rp_bridge(&rp_comm_self, 0, crossing, made);
    rp_port_close(ours);
    return error;
}
