/* Requests: the state of one operation. */
#ifndef RP_MPI_REQUEST_H
#define RP_MPI_REQUEST_H

#include "mpi/comm.h"
#include "mpi/match.h"
#include "mpi/status.h"
#include "transport/transport.h"

typedef struct rp_request rp_request;

/* What differs between kinds of request. All but `start` may be NULL. */
typedef struct {
    int (*start)(rp_request *request);
    int (*cancel)(rp_request *request); /* also of one that is done */
    void (*dispose)(rp_request *request);

    /* Before the program sees the status: the error of a request that is done. With `last`, it is then gone or
     * inactive. */
    int (*collect)(rp_request *request, bool last);
} rp_request_class;

struct rp_request {
    rp_object object;
    const rp_request_class *class;
    rp_comm *comm;
    rp_status status;
    bool done;
    bool persistent, active;
    void (*then)(rp_request *request); /* runs on completion, even during a drain, so it must not communicate */
    void *owner;                       /* for `then` and the class; links the pool while the request is free */

    /* The rest is for sends and receives. */
    rp_posted posted; /* its key is a send's envelope, or what a receive accepts */
    rp_data data;
    int64_t remaining; /* bytes of a long message that have yet to move */
    rp_window window;  /* of a long send, with what keeps it open */
    rp_pin *pin;
    struct {
        int64_t start; /* or 0 */
        int peer;
        bool direct;
    } trial;  /* of a long receive that is timed for its link's gauge */
    int peer; /* a send's world rank, or RP_PROC_NULL for either kind */
    bool synchronous;
    bool attentive;  /* the caller stays in the library until it is done, and so can share the work */
    bool offered;    /* a long send, */
    bool overlooked; /* and that while its caller was not attentive */
    bool unmatched;  /* a receive is posted, or a send offered, with no partner yet */
};

/* How an operation that has all three forms is to run. */
typedef struct {
    enum { RP_BLOCKING, RP_NONBLOCKING, RP_PERSISTENT } kind;
    rp_request **request;
} rp_form;

#define RP_FORM_BLOCKING ((rp_form){RP_BLOCKING, NULL})

/* A finished send, which stands for all that finish within the call that starts them. */
extern rp_request rp_request_sent;

/* Returns an inactive request that holds references to `comm` and to the data's type. */
rp_request *rp_request_make(const rp_request_class *class, rp_comm *comm, char *base, int64_t count, rp_datatype *type);

RP_INLINE rp_request *rp_request_new(const rp_request_class *class, rp_comm *comm, rp_data data)
{
    return rp_request_make(class, comm, data.base, data.count, data.type);
}
void rp_request_delete(rp_request *request);

RP_INLINE void rp_request_complete(rp_request *request)
{
    request->done = true;
    if (request->then) request->then(request);
}

/* Runs a new request to its end, or hands it to the program, as the form says. It is gone unless it was handed over.
 * `status` is for the blocking form, and may be NULL. */
int rp_request_launch(rp_request *request, rp_status *status, rp_form form);

/* Hands the program a request for something that has been done already. */
int rp_request_finished(rp_comm *comm, rp_status status, rp_request **request);

int rp_request_start_all(int count, rp_request *const *requests);
int rp_request_cancel(rp_request *request);
int rp_request_free(rp_request **request);

/* Notes the details of the error in a status, and returns it. */
int rp_status_explain(const rp_status *status, rp_comm *comm);

/* Copies the status of a request that is done, if `status` is not NULL, and returns its error. */
RP_INLINE int rp_request_outcome(const rp_request *request, rp_status *status)
{
    if (status) *status = request->status;
    return rp_unlikely(request->status.error) ? rp_status_explain(&request->status, request->comm) : RP_SUCCESS;
}

#endif
