#include "mpi/request.h"

#include "mpi/progress.h"

#include <inttypes.h>

rp_request rp_request_sent;

/* Requests keep their numbers in the pool, where having no kind hides them. */
static rp_request *pool;

__attribute__((constructor)) static void predefine(void)
{
    static const rp_request_class inert;
    rp_request_sent = (rp_request){.class = &inert, .status = RP_STATUS_EMPTY, .done = true, .active = true};
    rp_object_register(&rp_request_sent.object, RP_KIND_REQUEST);
}

rp_request *rp_request_make(const rp_request_class *class, rp_comm *comm, char *base, int64_t count, rp_datatype *type)
{
    rp_request *request = pool;
    if (rp_likely(request)) {
        pool = request->owner;
    } else {
        request = RP_NEW(rp_request);
        rp_object_register(&request->object, RP_KIND_NONE);
    }
    request->class = class;
    request->comm = rp_retain(comm);
    request->data = (rp_data){base, count, rp_retain(type)};
    request->done = request->persistent = request->active = request->overlooked = false;
    request->then = NULL;
    return request;
}

void rp_request_delete(rp_request *request)
{
    if (request == &rp_request_sent) return;
    if (request->class->dispose) request->class->dispose(request);
    rp_comm_release(request->comm);
    rp_datatype_release(request->data.type);
    request->object.kind = RP_KIND_NONE;
    request->owner = pool;
    pool = request;
}

static int start(rp_request *request)
{
    request->done = false;
    request->active = true;
    if (request->persistent) request->attentive = false;
    int error = request->class->start(request);
    if (error) request->active = false;
    return error;
}

int rp_request_launch(rp_request *request, rp_status *status, rp_form form)
{
    request->persistent = form.kind == RP_PERSISTENT;
    int error = request->persistent ? RP_SUCCESS : start(request);
    if (!error && form.kind != RP_BLOCKING) {
        request->object.kind = RP_KIND_REQUEST;
        *form.request = request;
        return RP_SUCCESS;
    }
    if (!error) {
        rp_progress_until(&request->done);
        error = rp_request_outcome(request, status);
    }
    rp_request_delete(request);
    return error;
}

static int finish_at_once(rp_request *request) { return rp_request_complete(request), RP_SUCCESS; }

int rp_request_finished(rp_comm *comm, rp_status status, rp_request **request)
{
    static const rp_request_class class = {.start = finish_at_once};
    rp_request *made = rp_request_new(&class, comm, RP_BYTES(NULL, 0));
    made->status = status;
    return rp_request_launch(made, NULL, (rp_form){RP_NONBLOCKING, request});
}

int rp_request_start_all(int count, rp_request *const *requests)
{
    for (int i = 0; i < count; i++) {
        rp_request *request = requests[i];
        int error = request && request->persistent && !request->active
                        ? start(request)
                        : rp_error(RP_ERR_REQUEST, "request %d is not an inactive persistent request", i);
        if (error && request && request->comm) rp_comm_blame(request->comm);
        RP_TRY(error);
    }
    return RP_SUCCESS;
}

static int null_request(void) { return rp_error(RP_ERR_REQUEST, "the request is MPI_REQUEST_NULL"); }

int rp_request_cancel(rp_request *request)
{
    if (!request) return null_request();
    if (!request->active) return rp_error(RP_ERR_REQUEST, "the persistent request has not been started");
    return request->class->cancel ? request->class->cancel(request) : RP_SUCCESS;
}

int rp_request_free(rp_request **request)
{
    if (!*request) return null_request();
    if ((*request)->active && !(*request)->done) {
        (*request)->object.kind = RP_KIND_NONE;
        (*request)->then = rp_request_delete;
    } else {
        rp_request_delete(*request);
    }
    *request = NULL;
    return RP_SUCCESS;
}

int rp_status_explain(const rp_status *status, rp_comm *comm)
{
    rp_comm_blame(comm);
    if (status->error != RP_ERR_TRUNCATE) return status->error;
    if (status->source < 0)
        return rp_error(status->error, "a rank sent more than this one expects: counts or datatypes disagree");
    return rp_error(status->error, "the message from rank %d is longer than the %" PRId64 " bytes of its buffer",
                    status->source, status->bytes);
}
