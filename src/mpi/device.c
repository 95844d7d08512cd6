#include "mpi/device.h"

#include "mpi/pack.h"
#include "mpi/scratch.h"
#include "mpi/typemap.h"
#include "runtime/client.h"

enum { STAGING_SIZE = 1 << 20 };

/* Collects contiguous ranges of equal size and distance, so that each series is one call to the driver. */
typedef struct {
    char *memory, *packed;
    int64_t width, stride, row_count;
    bool packing;
} row_series;

bool rp_is_device_memory(const void *address)
{
    const rp_device_memory_ops *accelerator = rp_accelerator_may_be_loaded() ? rp_find_accelerator() : NULL;
    return accelerator && accelerator->is_device_memory(address);
}

/* `type` owns the view. The view's run holds no reference; see rp_datatype_destroy. */
static rp_datatype *create_view(rp_datatype *type)
{
    rp_datatype *view = RP_NEW(rp_datatype);
    rp_run run = {.type = type, .length = 1, .blocks = 1};
    *view = (rp_datatype){.size = type->size,
                          .lb = type->lb,
                          .extent = type->extent,
                          .true_lb = type->true_lb,
                          .true_extent = type->true_extent,
                          .elements = type->elements,
                          .alignment = type->alignment,
                          .committed = true,
                          .scalar = type->scalar,
                          .element = type->element,
                          .runs = rp_memdup(&run, sizeof run),
                          .run_count = 1,
                          .host_type = type};
    rp_object_register(&view->holder.object, RP_KIND_NONE);
    return view;
}

/* With MPI_BOTTOM, which is NULL, each part of the datatype may be in another kind of memory. */
rp_datatype *rp_device_select_type(const void *base, rp_datatype *type)
{
    const rp_device_memory_ops *accelerator = rp_find_accelerator();
    if (!accelerator || !type || !type->committed || type->size == 0 || type->host_type) return type;
    bool is_bottom = !base && type->true_lb != 0;
    if (!is_bottom && !accelerator->is_device_memory((const char *)base + type->true_lb)) return type;
    if (!type->device_view) type->device_view = create_view(type);
    return type->device_view;
}

static void copy_rows(const rp_device_copy *copy)
{
    rp_why why;
    if (rp_find_accelerator()->copy_memory(copy, &why))
        rp_die("rank %d cannot copy %zu bytes of device memory from %p to %p: %s", rp_client_rank(),
               copy->width * copy->row_count, copy->source, copy->destination, why.text);
}

void rp_device_copy_bytes(void *destination, const void *source, int64_t size)
{
    if (size > 0)
        copy_rows(&(rp_device_copy){.destination = destination, .source = source, .width = size, .row_count = 1});
}

static void flush_series(row_series *series)
{
    if (series->row_count == 0) return;
    bool packing = series->packing;
    copy_rows(&(rp_device_copy){.destination = packing ? series->packed : series->memory,
                                .source = packing ? series->memory : series->packed,
                                .width = series->width,
                                .row_count = series->row_count,
                                .destination_pitch = packing ? series->width : series->stride,
                                .source_pitch = packing ? series->stride : series->width});
    series->packed += series->width * series->row_count;
    series->row_count = 0;
}

static void add_range(void *context, char *address, int64_t size, const rp_datatype *type)
{
    (void)type;
    row_series *series = context;
    if (series->row_count == 1) series->stride = address - series->memory;
    if (series->row_count > 0 && size == series->width && series->stride >= size &&
        address == series->memory + series->row_count * series->stride) {
        series->row_count++;
        return;
    }
    flush_series(series);
    series->memory = address;
    series->width = size;
    series->row_count = 1;
}

static void copy_range(void *context, char *address, int64_t size, const rp_datatype *type)
{
    add_range(context, address, size, type);
    flush_series(context);
}

/* The rows of one copy must be in one kind of memory, which MPI_BOTTOM does not guarantee. */
void rp_device_move_packed(rp_data data, int64_t offset, char *packed, int64_t size, bool packing)
{
    row_series series = {.packed = packed, .packing = packing};
    data.type = rp_get_host_type(data.type);
    rp_walk_bytes(data, offset, size, data.base ? add_range : copy_range, &series);
    flush_series(&series);
}

static bool has_contiguous_layout(rp_data data)
{
    data.type = rp_get_host_type(data.type);
    return rp_data_is_contiguous(data);
}

/* The library's own temporary buffers have the datatype of the program's, but are in host memory. */
static rp_data drop_unneeded_view(rp_data data)
{
    data.type = rp_select_buffer_type(data.base, rp_get_host_type(data.type));
    return data;
}

void rp_device_copy_data(rp_data source, rp_data destination, int64_t size)
{
    source = drop_unneeded_view(source);
    destination = drop_unneeded_view(destination);
    if (has_contiguous_layout(source) && rp_is_device_view(destination.type)) {
        rp_device_move_packed(destination, 0, rp_data_start(source), size, false);
    } else if (has_contiguous_layout(destination) && rp_is_device_view(source.type)) {
        rp_device_move_packed(source, 0, rp_data_start(destination), size, true);
    } else {
        RP_AUTO char *staging = rp_alloc(RP_MIN(size, STAGING_SIZE));
        for (int64_t offset = 0; offset < size; offset += STAGING_SIZE) {
            rp_pack(source, offset, staging, RP_MIN(size - offset, STAGING_SIZE));
            rp_unpack(destination, offset, staging, RP_MIN(size - offset, STAGING_SIZE));
        }
    }
}

rp_data rp_device_copy_to_host(rp_data data, rp_list *scratch_blocks)
{
    rp_datatype *type = rp_get_host_type(data.type);
    rp_footprint footprint = rp_get_footprint(data.count, type);
    rp_data copy =
        RP_DATA((char *)rp_scratch_take(scratch_blocks, footprint.size) - footprint.offset, data.count, type);
    rp_device_copy_data(data, copy, rp_data_size(data));
    return copy;
}
