/* Datatypes, and typed buffers. A derived type is a list of runs over other types, so its size in memory follows
 * the calls that made it and not the number of its elements. */
#ifndef RP_MPI_DATATYPE_H
#define RP_MPI_DATATYPE_H

#include "mpi/attribute.h"
#include "mpi/error.h"

/* How a reduction sees a predefined type. */
typedef enum {
#define RP_SCALAR(name, ...) RP_SCALAR_##name,
#include "mpi/scalars.def"
#undef RP_SCALAR
    RP_SCALAR_COUNT,
} rp_scalar;

typedef struct rp_datatype rp_datatype;

/* `blocks` blocks, `stride` bytes apart, each of `length` elements of `type`. */
typedef struct {
    rp_datatype *type;
    int64_t displacement, length, blocks, stride;
    int64_t start; /* where its bytes begin in the packed form */
} rp_run;

/* The arguments that a type was made from, for MPI_Type_get_contents. */
enum { RP_RECIPE_INTEGERS, RP_RECIPE_ADDRESSES, RP_RECIPE_COUNTS, RP_RECIPE_TYPES, RP_RECIPE_LISTS };
typedef struct {
    int combiner;
    int64_t *values[RP_RECIPE_LISTS], length[RP_RECIPE_LISTS]; /* types are held by number, each with a reference */
} rp_recipe;

/* Bytes in a row of one element, up to where the next one's start in the packed form. */
typedef struct {
    int64_t displacement, start;
} rp_stretch;

struct rp_datatype {
    rp_holder holder;
    int64_t size, lb, extent, true_lb, true_extent;
    int64_t elements; /* basic ones */
    int alignment;
    bool committed;
    bool resized;   /* its bounds were set by hand, and pass to the types made from it */
    bool solid;     /* one element is `size` bytes in a row, in packed order */
    bool dense;     /* and so is any number of them */
    bool permanent; /* it counts as predefined, though it has no name */
    rp_scalar scalar;
    rp_datatype *element; /* the predefined type that it is made of, if there is just one */
    rp_run *runs;         /* none is empty; a basic type has none */
    int64_t run_count;
    rp_recipe recipe;

    /* Made when it is first packed, if they are few enough. One more marks the end. */
    rp_stretch *stretches;
    int64_t stretch_count; /* -1 if they are too many */

    /* For a type that the library only receives with: what takes the place of unpacking. Parts of a long message start
     * at multiples of 64 bytes. */
    void (*take_in)(const rp_datatype *type, char *base, int64_t offset, const char *packed, int64_t size);

    /* A type and its device view point to each other; see device.h. */
    rp_datatype *device_view, *host_type;
};

extern rp_datatype *rp_byte;

static inline rp_datatype *rp_datatype_numbered(int64_t id) { return rp_object_find(id, RP_KIND_DATATYPE); }

/* Makes a type with one reference from an array of runs on the heap, which it takes over in any case. */
int rp_datatype_build(rp_run *runs, int64_t count, rp_datatype **type);

/* Works out the size and bounds of a type whose runs are set, and takes a reference to each run's type. */
int rp_datatype_measure(rp_datatype *type);

/* For a type that is still being made. */
void rp_datatype_set_bounds(rp_datatype *type, int64_t lb, int64_t extent);

void rp_datatype_destroy(rp_datatype *type);

RP_INLINE void rp_datatype_release(rp_datatype *type)
{
    if (rp_unreference(&type->holder.object)) rp_datatype_destroy(type);
}

int rp_datatype_free(rp_datatype *type);

/* The run that holds this byte of one element's packed form. */
static inline const rp_run *rp_run_at(const rp_datatype *type, int64_t offset)
{
    int64_t low = 0;
    for (int64_t high = offset ? type->run_count : 0; high - low > 1;) {
        int64_t middle = (low + high) / 2;
        *(type->runs[middle].start <= offset ? &low : &high) = middle;
    }
    return &type->runs[low];
}

/* The number of basic elements in the first `bytes` of the packed form, or -1 if that cuts one. */
int64_t rp_datatype_elements_in(const rp_datatype *type, int64_t bytes);
int64_t rp_datatype_bytes_in(const rp_datatype *type, int64_t elements);

int rp_datatype_match_size(int class, int size, rp_datatype **type);

/* For Fortran's kinds. The combiner says which class, and either number may be RP_UNDEFINED. */
int rp_datatype_of_kind(int combiner, int precision, int range, rp_datatype **type);

/* The predefined pair of these two, or NULL. */
int rp_datatype_of_pair(const rp_datatype *value, const rp_datatype *index, rp_datatype **type);

/* `count` elements of `type` at `base`. The message path passes the fields one by one to whatever is not inline:
 * a copy of the whole, just after it was made, stalls the processor. */
typedef struct {
    char *base;
    int64_t count;
    rp_datatype *type;
} rp_data;

#define RP_DATA(base, count, type) ((rp_data){(char *)(base), count, type})
#define RP_BYTES(base, size) RP_DATA(base, (int64_t)(size), rp_byte)
#define RP_IN_PLACE ((char *)1)

int rp_data_reject(const char *base, int64_t count, const rp_datatype *type);

/* Whether the program may communicate with this buffer. The type may be NULL. */
RP_INLINE int rp_data_check(rp_data data)
{
    int64_t size;
    if (rp_likely(data.type && data.type->committed && data.count >= 0 && (uintptr_t)data.base > 1 &&
                  !__builtin_mul_overflow(data.count, data.type->size, &size)))
        return RP_SUCCESS;
    int error = rp_data_reject(data.base, data.count, data.type);
    return data.type || error ? error : RP_ERR_TYPE;
}

/* Whether two buffers of one call, which start at these places, are two. */
RP_INLINE int rp_check_apart(const void *input, rp_data output)
{
    if (rp_likely(input != output.base) || !input || !output.count || !output.type->size || rp_face_is_lenient)
        return RP_SUCCESS;
    return rp_error(RP_ERR_BUFFER,
                    "the input and the output are one buffer; use MPI_IN_PLACE where the call allows it");
}

RP_INLINE int64_t rp_data_size(rp_data data) { return data.count * data.type->size; }

RP_INLINE bool rp_data_is_contiguous(rp_data data) { return data.type->dense || (data.type->solid && data.count <= 1); }

RP_INLINE char *rp_data_start(rp_data data) { return data.base + data.type->true_lb; }

RP_INLINE rp_data rp_data_slice(rp_data data, int64_t first, int64_t count)
{
    return (rp_data){data.base + first * data.type->extent, count, data.type};
}

#endif
