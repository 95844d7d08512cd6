#include "mpi/generalized.h"

#include "runtime/gate.h"

typedef struct {
    void *query, *release, *cancel, *extra;
    rp_language language;
    bool abandoned; /* freed by the program, which has yet to complete it */
} callbacks;

/* C's take the state and perhaps one more argument. Fortran's take that by reference, and then the error. */
static int call(rp_request *request, void *function, bool has_argument, void *argument, void *by_reference)
{
    callbacks *its = request->owner;
    int code = 0;
    if (!function) return RP_SUCCESS;
    rp_gate_leave();
    if (its->language == RP_C) code = ((int (*)(void *, void *))function)(its->extra, argument);
    else if (has_argument) ((void (*)(void *, void *, int *))function)(its->extra, by_reference, &code);
    else ((void (*)(void *, int *))function)(its->extra, &code);
    rp_gate_enter();
    return rp_error_of_callback(code, "a generalized request's");
}

static int release(rp_request *request)
{
    return call(request, ((callbacks *)request->owner)->release, false, NULL, NULL);
}

static int start(rp_request *request) { return request->status = RP_STATUS_EMPTY, RP_SUCCESS; }
static void dispose(rp_request *request) { free(request->owner); }

static int cancel(rp_request *request)
{
    return call(request, ((callbacks *)request->owner)->cancel, true, (void *)(intptr_t)request->done,
                &(int){request->done});
}

static int collect(rp_request *request, bool last)
{
    rp_their_status status = {{0}};
    request->status = RP_STATUS_EMPTY;
    rp_face_status_out(&request->status, &status);
    int error = call(request, ((callbacks *)request->owner)->query, true, &status, &status);
    rp_face_status_in(&status, &request->status);
    int later = last ? release(request) : RP_SUCCESS;
    return later ? later : error;
}

static const rp_request_class class = {start, cancel, dispose, collect};

int rp_generalized_start(void *query, void *release_function, void *cancel_function, void *extra, rp_request **request)
{
    rp_request *made = rp_request_new(&class, &rp_comm_job, RP_BYTES(NULL, 0));
    made->owner = rp_memdup(&(callbacks){query, release_function, cancel_function, extra, rp_face_language(), false},
                            sizeof(callbacks));
    return rp_request_launch(made, NULL, (rp_form){RP_NONBLOCKING, request});
}

static int finish(rp_request *request)
{
    int error = release(request);
    rp_request_delete(request);
    return error;
}

int rp_generalized_complete(rp_request *request)
{
    if (request->class != &class || request->done)
        return rp_error(RP_ERR_REQUEST, "the request is not an unfinished generalized one");
    rp_request_complete(request);
    return ((callbacks *)request->owner)->abandoned ? finish(request) : RP_SUCCESS;
}

int rp_generalized_free(rp_request **request)
{
    rp_request *freed = *request;
    if (!freed || freed->class != &class) return rp_request_free(request);
    *request = NULL;
    ((callbacks *)freed->owner)->abandoned = true;
    return freed->done ? finish(freed) : RP_SUCCESS;
}
