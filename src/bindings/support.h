/* What the generated functions are made of. FACE_HEADER names the face that is being built. */
#ifndef RP_BINDINGS_SUPPORT_H
#define RP_BINDINGS_SUPPORT_H

#define REPRISE_BUILDING_FACE
#include FACE_HEADER

#include "bindings/mpi-ext.h"
#include "mpi/abi.h"
#include "mpi/bridge.h"
#include "mpi/buffered.h"
#include "mpi/cartesian.h"
#include "mpi/coll/collective.h"
#include "mpi/comm_create.h"
#include "mpi/completion.h"
#include "mpi/constructors.h"
#include "mpi/device.h"
#include "mpi/dims.h"
#include "mpi/extension.h"
#include "mpi/external.h"
#include "mpi/generalized.h"
#include "mpi/graph.h"
#include "mpi/info.h"
#include "mpi/io/access.h"
#include "mpi/memcheck.h"
#include "mpi/pack.h"
#include "mpi/partitioned.h"
#include "mpi/ports.h"
#include "mpi/pt2pt.h"
#include "mpi/rma/access.h"
#include "mpi/rma/epoch.h"
#include "mpi/sendrecv.h"
#include "mpi/session.h"
#include "mpi/spawn.h"
#include "mpi/tool.h"
#include "mpi/world.h"
#include "runtime/client.h"
#include "runtime/gate.h"
#include "util/clock.h"

#define FACE_EXPORT __attribute__((visibility("default")))
#define FACE_COMMON FACE_EXPORT __attribute__((aligned(32))) /* a common block, which a program may define itself */

/* For the expressions of api.txt. */
#define SET(pointer, value) (*(pointer) = (value), RP_SUCCESS)
#define AND(first, second)                                                                                             \
    ({                                                                                                                 \
        int first_ = (first);                                                                                          \
        first_ ? first_ : (second);                                                                                    \
    })
#define DO(action) ((action), RP_SUCCESS)
#define THEN(first, second) ((void)(first), (second))
#define ONE(number) ((rp_ints){&(number), true})
#define COPY_STATUS(to, from) DO(memcpy(to, from, sizeof(MPI_Status)))
#define GET_NAME(object, of_null)                                                                                      \
    rp_name_get((object) ? &(object)->holder : &(rp_holder){.attributes = {0}, of_null}, name, MPI_MAX_OBJECT_NAME,    \
                resultlen)
#define CALLBACK(function) ((void *)(function))
#define DATA(base, count, type) RP_DATA(base, count, rp_select_buffer_type(base, type))
#define RESULT_DATA(input, result, count, type) DATA(result, count, rp_select_buffer_type(input, type))
#define BLOCKS(base, count, type) RP_BLOCKS(base, count, rp_select_buffer_type(base, type))
#define ORIGIN_DATA DATA(origin_addr, origin_count, origin_datatype)
#define TARGET_DATA ((rp_target){target_rank, target_disp, target_count, target_datatype})
#define TARGET_ITEM ((rp_target){target_rank, target_disp, 1, datatype})
#define TEXT(name) ((rp_tool_text){name, name##_len})
#define BLOCKING RP_FORM_BLOCKING
#define NONBLOCKING ((rp_form){RP_NONBLOCKING, request})

enum { FACE_GPU_TYPE_CUDA = 0 }; /* MPICH's MPIX_GPU_SUPPORT_CUDA */

/* Declares `name`, an array for the core, which is NULL if `given` is. It lasts to the end of the scope. */
#define FACE_ARRAY(type, name, length, given)                                                                          \
    type name##_small[64];                                                                                             \
    RP_AUTO void *name##_large = (given) && (length) > 64 ? rp_zalloc(length, sizeof(type)) : NULL;                    \
    __typeof__(type) *(name) = !(given) ? NULL : name##_large ? name##_large : name##_small

/* Each returns the error for a bad argument. */
__attribute__((cold)) int face_null(const char *name);
__attribute__((cold)) int face_negative(const char *name, int64_t value);
__attribute__((cold)) int face_bad(int class, const char *name, const char *type);
__attribute__((cold)) int face_bad_element(int class, const char *name, int64_t index, const char *type);
__attribute__((cold)) int face_unsupported(void);

/* Calls the error handler of the object numbered `culprit`, or the default one. Both return the program's code. */
__attribute__((cold)) int face_raise(int code, const char *function, uintptr_t culprit, bool outside_gate);
int face_tool_result(int code);

/* A handle for the program. `counted` says that it is a new one, which the program is to free. */
RP_INLINE uintptr_t face_give(void *object, int null_id, bool counted)
{
    if (!object) return face_handle(null_id);
    ((rp_object *)object)->handles += counted;
    return face_handle(((rp_object *)object)->id);
}

/* Whether the program had a handle to give back. The core decides about predefined objects. */
static inline bool face_take_back(void *object)
{
    if (((rp_object *)object)->handles <= 0 && !rp_is_predefined(object)) return false;
    ((rp_object *)object)->handles--;
    return true;
}

RP_INLINE void *face_buffer(const void *buffer)
{
    return buffer == MPI_IN_PLACE ? RP_IN_PLACE : buffer == MPI_BUFFER_AUTOMATIC ? RP_BUFFER_AUTOMATIC : (void *)buffer;
}

static inline int *face_weights(const int *weights)
{
    return weights == MPI_UNWEIGHTED ? RP_UNWEIGHTED : weights == MPI_WEIGHTS_EMPTY ? RP_WEIGHTS_EMPTY : (int *)weights;
}

/* As rp_buffer_detach, with the program's constant for an automatic one. */
int face_detach_buffer(rp_buffer **slot, void **address, int64_t *size);

/* Set by a Fortran function for the C function that it calls next. */
extern _Thread_local rp_language face_language;

static inline int face_narrow(int64_t value) { return value > INT32_MAX ? MPI_UNDEFINED : (int)value; }

RP_INLINE void face_status_out(const rp_status *from, MPI_Status *to)
{
    if (!from->filled) return;
    to->MPI_SOURCE = face_rank_out(from->source);
    to->MPI_TAG = face_tag_out(from->tag);
    if (from->with_error) to->MPI_ERROR = face_error_out(from->error);
    face_status_store(to, from->cancelled, from->bytes);
}

static inline rp_status face_status_in(const MPI_Status *from)
{
    rp_status status = rp_status_of(face_rank_in(from->MPI_SOURCE), face_tag_in(from->MPI_TAG), 0);
    face_status_load(from, &status.cancelled, &status.bytes);
    return status;
}

#endif
