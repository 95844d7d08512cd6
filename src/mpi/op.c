#include "mpi/op.h"

#include "mpi/device.h"
#include "mpi/face.h"
#include "mpi/pack.h"
#include "mpi/scratch.h"
#include "runtime/gate.h"

#include <limits.h>

int rp_op_create(bool large, rp_user_function *function, int commutative, rp_op **op)
{
    *op = RP_NEW(rp_op);
    **op = (rp_op){.commutative = commutative, .large = large, rp_face_language(), .function = function};
    rp_object_register(&(*op)->object, RP_KIND_OP);
    return RP_SUCCESS;
}

void rp_op_release(rp_op *op)
{
    if (rp_unreference(&op->object)) free(op);
}

int rp_op_free(rp_op *op)
{
    if (rp_is_predefined(op)) return rp_error(RP_ERR_OP, "%s is predefined and cannot be freed", op->name);
    rp_op_release(op);
    return RP_SUCCESS;
}

int rp_op_check(const rp_op *op, const rp_datatype *type)
{
    if (rp_likely(op->function || op->kernels[type->scalar])) return RP_SUCCESS;
    if (rp_is_device_view(type)) type = type->host_type;
    return rp_error(RP_ERR_OP, "%s is not defined for %s", op->name,
                    type->holder.name && rp_is_predefined(type) ? type->holder.name : "derived datatypes");
}

static void call_program(const rp_op *op, const char *in, rp_data inout)
{
    uintptr_t handle = rp_face_handle(inout.type->holder.object.id, op->language);
    rp_gate_leave();
    for (int64_t done = 0, count; (count = RP_MIN(inout.count - done, op->large ? INT64_MAX : INT_MAX));
         done += count) {
        int64_t offset = done * inout.type->extent, wide = count;
        int narrow = (int)count;
        op->function((char *)in + offset, inout.base + offset, op->large ? (void *)&wide : &narrow, &handle);
    }
    rp_gate_enter();
}

/* The arithmetic is done on the host, so the result has the same bits wherever the buffers are. */
__attribute__((noinline)) static void apply_on_host_copies(const rp_op *op, const char *left, char *right, rp_data out)
{
    rp_list scratch_blocks = {0};
    rp_data host_left = rp_device_copy_to_host(RP_DATA(left, out.count, out.type), &scratch_blocks);
    rp_data host_right = rp_device_copy_to_host(RP_DATA(right, out.count, out.type), &scratch_blocks);
    rp_op_apply(op, host_left.base, host_right.base, host_right);
    rp_data_copy(host_right, out);
    rp_scratch_give_back(&scratch_blocks);
}

void rp_op_apply(const rp_op *op, const char *left, char *right, rp_data out)
{
    if (rp_is_device_view(out.type)) {
        apply_on_host_copies(op, left, right, out);
        return;
    }
    if (rp_likely(!op->function)) return op->kernels[out.type->scalar](left, right, out.base, out.count);
    rp_data second = {right, out.count, out.type};
    if (out.base == left) {
        call_program(op, left, second);
        rp_data_copy(second, out);
    } else {
        rp_data_copy(second, out);
        call_program(op, left, out);
    }
}

int rp_reduce_local(const void *in, rp_data inout, const rp_op *op)
{
    RP_TRY(rp_data_check(inout));
    RP_TRY(rp_data_check(RP_DATA(in, inout.count, inout.type)));
    RP_TRY(rp_check_apart(in, inout));
    RP_TRY(rp_op_check(op, inout.type));
    rp_op_apply(op, in, inout.base, inout);
    return RP_SUCCESS;
}
