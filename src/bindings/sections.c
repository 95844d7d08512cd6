#include "bindings/sections.h"

/* How many bytes the first `rank` axes hold. */
static int64_t size_of(const fortran_array *array, int rank)
{
    int64_t size = (int64_t)array->element_size;
    for (int axis = 0; axis < rank; axis++) size *= RP_MAX(array->axes[axis].last - array->axes[axis].first + 1, 0);
    return size;
}

static int64_t stride_of(const fortran_array *array, int axis)
{
    return array->axes[axis].stride * (array->span ? array->span : (int64_t)array->element_size);
}

/* An array of assumed size counts as empty, and has no gaps. */
static bool has_gaps(const fortran_array *array)
{
    bool found = false;
    for (int axis = 0; axis < array->rank; axis++)
        found |= array->axes[axis].last > array->axes[axis].first && stride_of(array, axis) != size_of(array, axis);
    return found && size_of(array, array->rank);
}

/* A datatype for the first `size` bytes of the first `rank` axes: whole slices along the last, and a part of one. */
static rp_datatype *layout_of(const fortran_array *array, int rank, int64_t size)
{
    rp_run runs[2] = {{rp_byte, .length = size, .blocks = 1}, {rp_byte, .length = 0}};
    bool nested = rank && size;
    if (nested) {
        int64_t slice = size_of(array, rank - 1), stride = stride_of(array, rank - 1);
        runs[0] = (rp_run){layout_of(array, rank - 1, slice), 0, 1, size / slice, stride, 0};
        runs[1] = (rp_run){layout_of(array, rank - 1, size % slice), size / slice * stride, 1, 1, 0, 0};
    }
    rp_datatype *made = NULL;
    if (rp_datatype_build(rp_memdup(runs, sizeof runs), 2, &made)) rp_die("an array section is larger than memory");
    if (nested) rp_datatype_release(runs[0].type), rp_datatype_release(runs[1].type);
    made->committed = true;
    return made;
}

static fortran_section open_section(const fortran_array *array, int64_t size)
{
    rp_gate_enter();
    fortran_section section = {array->base, array, .layout = layout_of(array, array->rank, size)};
    rp_gate_leave();
    return section;
}

/* Between the array and its contiguous copy. */
static void move_section(const fortran_section *section, bool packing)
{
    rp_gate_enter();
    rp_data array = rp_describe_buffer(section->array->base, 1, section->layout);
    if (packing) rp_pack(array, 0, section->address, section->layout->size);
    else rp_unpack(array, 0, section->address, section->layout->size);
    rp_gate_leave();
}

fortran_section fortran_section_copy(const fortran_array *array, bool written)
{
    if (!has_gaps(array)) return (fortran_section){.address = fortran_buffer(array->base)};
    int64_t size = size_of(array, array->rank);
    fortran_section section = open_section(array, size);
    section.address = rp_alloc(size);
    move_section(&section, true);
    section.copied = true, section.written = written;
    return section;
}

fortran_section fortran_section_lend(const fortran_array *array, MPI_Count *count, MPI_Datatype *type)
{
    if (!has_gaps(array)) return (fortran_section){.address = fortran_buffer(array->base)};
    const rp_datatype *element = type ? rp_object_find(face_id(*type), RP_KIND_DATATYPE) : NULL;
    if (!element || !element->dense || element->true_lb || *count < 0 ||
        *count * element->size > size_of(array, array->rank))
        rp_die("a non-blocking call has an array section with gaps, which only a single buffer of a contiguous "
               "datatype may have; pass a contiguous array");
    fortran_section section = open_section(array, *count * element->size);
    *count = 1;
    *type = (MPI_Datatype)face_handle(section.layout->holder.object.id);
    return section;
}

void fortran_section_end(fortran_section *section)
{
    if (!section->layout) return;
    if (section->written) move_section(section, false);
    if (section->copied) free(section->address);
    rp_gate_enter();
    rp_datatype_release(section->layout);
    rp_gate_leave();
}
