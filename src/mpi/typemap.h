/* Walks over a datatype's parts, and describes a datatype to another rank. */
#ifndef RP_MPI_TYPEMAP_H
#define RP_MPI_TYPEMAP_H

#include "mpi/datatype.h"

/* Gets `size` bytes in a row. In a walk by elements, they are whole ones of `type`. */
typedef void rp_visitor(void *context, char *address, int64_t size, const rp_datatype *type);

/* Visits bytes `offset` to `offset + size` of the packed form, in order. The count of `data` does not bound that, and
 * its base need not be a real address. */
void rp_walk_bytes(rp_data data, int64_t offset, int64_t size, rp_visitor *visit, void *context);

/* Visits all, in stretches of one basic type. */
void rp_walk_elements(rp_data data, rp_visitor *visit, void *context);

typedef struct {
    int64_t *words;
    size_t count;
} rp_words;

void rp_type_describe(const rp_datatype *type, rp_words *out);

/* Returns a reference, and moves *words past the description. */
rp_datatype *rp_type_from_description(const int64_t **words);

/* The first byte that the data touches and the one after its last, from its base. */
void rp_data_span(rp_data data, int64_t *low, int64_t *high);

/* The memory that a temporary buffer needs: `size` bytes, which begin `offset` bytes from its base. */
typedef struct {
    int64_t offset;
    size_t size;
} rp_footprint;

/* For `count` elements of `type`, with the last one's padding, which the program's operations may touch. */
static inline rp_footprint rp_get_footprint(int64_t count, const rp_datatype *type)
{
    int64_t across = RP_MAX(count - 1, 0) * type->extent, end = type->true_lb + type->true_extent;
    int64_t low = (type->true_lb + RP_MIN(across, 0)) & -(int64_t) _Alignof(max_align_t);
    return (rp_footprint){.offset = low,
                          .size = end + RP_MAX(across, 0) + RP_MAX(type->extent - type->true_extent, 0) - low};
}

#endif
