#include "mpi/memcheck.h"

#include "mpi/pack.h"
#include "mpi/typemap.h"

#if HAVE_VALGRIND_MEMCHECK_H
#include <valgrind/memcheck.h>
#else
#define HAVE_VALGRIND_MEMCHECK_H 0
#define VALGRIND_CHECK_MEM_IS_DEFINED(address, size) ((uintptr_t)(address) + (size))
#define VALGRIND_MAKE_MEM_NOACCESS VALGRIND_CHECK_MEM_IS_DEFINED
#define VALGRIND_MAKE_MEM_DEFINED VALGRIND_CHECK_MEM_IS_DEFINED
#endif

/* Memcheck does not see what another process copies into this one. */
int rp_memcheck_start(void)
{
    if (!rp_params.mpi_memchecker) return RP_SUCCESS;
    rp_params.btl_sm_single_copy_mechanism = "none";
    return HAVE_VALGRIND_MEMCHECK_H
               ? RP_SUCCESS
               : rp_error(RP_ERR_OTHER, "mpi_memchecker needs a Reprise that was built with Valgrind installed");
}

typedef enum { INSPECT, FORBID, ALLOW } treatment;

static void treat_stretch(void *context, char *address, int64_t size, const rp_datatype *type)
{
    (void)type;
    switch (*(treatment *)context) {
    case INSPECT: (void)VALGRIND_CHECK_MEM_IS_DEFINED(address, size); break;
    case FORBID: (void)VALGRIND_MAKE_MEM_NOACCESS(address, size); break;
    case ALLOW: (void)VALGRIND_MAKE_MEM_DEFINED(address, size); break;
    }
}

static void treat(rp_data data, treatment how)
{
    if (rp_data_size(data)) rp_walk_bytes(data, 0, rp_data_size(data), treat_stretch, &how);
}

/* The operation works on a copy, which is the request's own data. So only the program can touch its buffer. */
typedef struct {
    rp_data theirs;
    bool pending;
    char copy[];
} shadow;

static int start_send(rp_request *send)
{
    shadow *its = send->owner;
    treat(its->theirs, INSPECT);
    rp_pack(its->theirs, 0, its->copy, send->data.count);
    (void)VALGRIND_MAKE_MEM_DEFINED(its->copy, send->data.count);
    return rp_send_class.start(send);
}

/* A program may read the buffer of a send, which Memcheck cannot allow while it forbids writing. */
static int collect_send(rp_request *send, bool last)
{
    (void)last;
    const shadow *its = send->owner;
    RP_AUTO char *now = rp_alloc(send->data.count);
    rp_pack(its->theirs, 0, now, send->data.count);
    (void)VALGRIND_MAKE_MEM_DEFINED(now, send->data.count);
    return memcmp(now, its->copy, send->data.count)
               ? rp_error(RP_ERR_BUFFER, "the buffer of a send was changed while it was pending")
               : RP_SUCCESS;
}

static int start_receive(rp_request *receive)
{
    shadow *its = receive->owner;
    treat(its->theirs, FORBID);
    its->pending = true;
    return rp_receive_class.start(receive);
}

static int collect_receive(rp_request *receive, bool last)
{
    (void)last;
    shadow *its = receive->owner;
    if (its->pending)
        treat(its->theirs, ALLOW),
            rp_unpack(its->theirs, 0, its->copy, RP_MIN(receive->status.bytes, receive->data.count));
    its->pending = false;
    return receive->status.error ? rp_status_explain(&receive->status, receive->comm) : RP_SUCCESS;
}

static void dispose(rp_request *request)
{
    shadow *its = request->owner;
    if (its->pending) collect_receive(request, true);
    rp_datatype_release(its->theirs.type);
    free(its);
}

static int cancel_send(rp_request *send) { return rp_send_class.cancel(send); }
static int cancel_receive(rp_request *receive) { return rp_receive_class.cancel(receive); }

static rp_request *shadowed(const rp_request_class *class, rp_comm *comm, rp_data data)
{
    shadow *its = rp_zalloc(sizeof *its + rp_data_size(data), 1);
    its->theirs = RP_DATA(data.base, data.count, rp_retain(data.type));
    rp_request *request = rp_request_new(class, comm, RP_BYTES(its->copy, rp_data_size(data)));
    request->owner = its;
    return request;
}

int rp_memcheck_send(const rp_data *data, int destination, int tag, rp_comm *comm, rp_send_mode mode, rp_form form)
{
    static const rp_request_class class = {start_send, cancel_send, dispose, collect_send};
    RP_TRY(rp_check_send(*data, destination, tag, comm));
    if (destination == RP_PROC_NULL || mode == RP_BUFFERED || form.kind == RP_BLOCKING) {
        if (destination != RP_PROC_NULL && form.kind != RP_PERSISTENT) treat(*data, INSPECT);
        return rp_send(*data, destination, tag, comm, mode, form);
    }
    rp_request *send = shadowed(&class, comm, *data);
    rp_address_send(send, comm, RP_CHANNEL_PROGRAM, destination, tag);
    send->synchronous = mode == RP_SYNCHRONOUS;
    return rp_request_launch(send, NULL, form);
}

int rp_memcheck_receive(const rp_data *data, int source, int tag, rp_comm *comm, rp_form form)
{
    static const rp_request_class class = {start_receive, cancel_receive, dispose, collect_receive};
    if (source == RP_PROC_NULL) return rp_receive(*data, source, tag, comm, NULL, form);
    RP_TRY(rp_check_receive(*data, source, tag, comm));
    rp_request *receive = shadowed(&class, comm, *data);
    rp_address_receive(receive, comm, RP_CHANNEL_PROGRAM, source, tag);
    return rp_request_launch(receive, NULL, form);
}
