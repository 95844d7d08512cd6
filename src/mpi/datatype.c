#include "mpi/datatype.h"

#include <inttypes.h>

typedef struct {
    __int128 low, high; /* wide, so that an overflow can be seen afterwards */
    bool known;
} bounds;

static void widen(bounds *range, const rp_run *run, int64_t lb, int64_t extent)
{
    __int128 across = (__int128)(run->blocks - 1) * run->stride,
             along = (__int128)(run->length - 1) * run->type->extent;
    __int128 first = (__int128)run->displacement + lb;
    __int128 low = first + RP_MIN(across, 0) + RP_MIN(along, 0);
    __int128 high = first + extent + RP_MAX(across, 0) + RP_MAX(along, 0);
    *range =
        (bounds){range->known ? RP_MIN(low, range->low) : low, range->known ? RP_MAX(high, range->high) : high, true};
}

static bool fits(bounds range)
{
    return range.low >= INT64_MIN && range.high <= INT64_MAX && range.high - range.low <= INT64_MAX;
}

static bool is_solid(const rp_run *run)
{
    return rp_data_is_contiguous(RP_DATA(NULL, run->length, run->type)) &&
           (run->blocks == 1 || run->stride == run->length * run->type->size);
}

/* Drops the runs that hold nothing, and joins neighbours that are one block. */
static void keep_run(rp_datatype *type, rp_run *runs, rp_run run)
{
    if (run.blocks > 1 && run.stride == run.length * run.type->extent) run.length *= run.blocks, run.blocks = 1;
    rp_run *last = type->run_count ? &runs[type->run_count - 1] : NULL;
    if (last && last->type == run.type && last->blocks == 1 && run.blocks == 1 &&
        last->displacement + last->length * run.type->extent == run.displacement) {
        last->length += run.length;
    } else {
        rp_retain(run.type);
        runs[type->run_count++] = run;
    }
}

int rp_datatype_measure(rp_datatype *type)
{
    bounds marked = {0}, natural = {0}, actual = {0};
    rp_run *runs = type->runs;
    int64_t given = type->run_count, bytes;
    type->run_count = 0;
    type->alignment = 1;
    type->solid = true;
    for (int64_t i = 0; i < given; i++) {
        rp_run run = runs[i];
        const rp_datatype *part = run.type;
        if (!run.blocks || !run.length) continue;
        if (part->resized || part->size) widen(part->resized ? &marked : &natural, &run, part->lb, part->extent);
        if (!part->size) continue;
        type->element = !type->size || type->element == part->element ? part->element : NULL;
        run.start = type->size;
        type->solid &= is_solid(&run) && (!actual.known || actual.high == run.displacement + part->true_lb);
        widen(&actual, &run, part->true_lb, part->true_extent);
        if (__builtin_mul_overflow(run.blocks, run.length, &bytes) ||
            __builtin_mul_overflow(bytes, part->size, &bytes) ||
            __builtin_add_overflow(type->size, bytes, &type->size) || !fits(actual) || !fits(marked) || !fits(natural))
            return rp_error(RP_ERR_VALUE_TOO_LARGE, "the datatype would span more than 2^63 bytes");
        type->elements += run.blocks * run.length * part->elements;
        type->alignment = RP_MAX(type->alignment, part->alignment);
        keep_run(type, runs, run);
    }
    bounds chosen = marked.known ? marked : natural;
    type->true_lb = (int64_t)actual.low;
    type->true_extent = (int64_t)(actual.high - actual.low);
    rp_datatype_set_bounds(type, (int64_t)chosen.low, (int64_t)(chosen.high - chosen.low));
    type->resized = marked.known;
    return RP_SUCCESS;
}

int rp_datatype_build(rp_run *runs, int64_t count, rp_datatype **type)
{
    rp_datatype *made = RP_NEW(rp_datatype);
    rp_object_register(&made->holder.object, RP_KIND_DATATYPE);
    made->runs = runs;
    made->run_count = count;
    int error = rp_datatype_measure(made);
    if (error) rp_datatype_release(made);
    else *type = made;
    return error;
}

void rp_datatype_set_bounds(rp_datatype *type, int64_t lb, int64_t extent)
{
    type->lb = lb;
    type->extent = extent;
    type->resized = true;
    type->dense = type->solid && extent == type->size;
}

static void destroy_device_view(rp_datatype *view)
{
    rp_datatype *host_type = view->host_type;
    host_type->device_view = NULL;
    free(view->runs);
    free(view);
    rp_datatype_destroy(host_type);
}

/* Requests may still hold the device view of a type, which then lives until the last of them is gone. */
void rp_datatype_destroy(rp_datatype *type)
{
    if (type->host_type) {
        destroy_device_view(type);
        return;
    }
    if (type->device_view) {
        rp_datatype_release(type->device_view);
        return;
    }
    for (int64_t i = 0; i < type->run_count; i++) rp_datatype_release(type->runs[i].type);
    for (int64_t i = 0; i < type->recipe.length[RP_RECIPE_TYPES]; i++)
        rp_datatype_release(rp_object_find(type->recipe.values[RP_RECIPE_TYPES][i], RP_KIND_DATATYPE));
    for (int list = 0; list < RP_RECIPE_LISTS; list++) free(type->recipe.values[list]);
    free(type->runs);
    free(type->stretches);
    free(type->holder.name);
    free(type);
}

int rp_datatype_free(rp_datatype *type)
{
    if (rp_is_predefined(type) || type->permanent)
        return rp_error(RP_ERR_TYPE, "a predefined datatype cannot be freed");
    if (!type->holder.object.handles) RP_TRY(rp_attributes_clear(&type->holder));
    rp_datatype_release(type);
    return RP_SUCCESS;
}

/* Turns a prefix of the packed form from bytes into basic elements, or back. */
static int64_t convert(const rp_datatype *type, int64_t amount, bool to_elements)
{
    int64_t from = to_elements ? type->size : type->elements, to = to_elements ? type->elements : type->size;
    if (!from) return amount ? -1 : 0;
    int64_t result = amount / from * to;
    amount %= from;
    for (int64_t i = 0; amount && i < type->run_count; i++) {
        const rp_run *run = &type->runs[i];
        int64_t whole = run->blocks * run->length * (to_elements ? run->type->size : run->type->elements);
        int64_t taken = RP_MIN(amount, whole), part = convert(run->type, taken, to_elements);
        if (part < 0) return -1;
        result += part;
        amount -= taken;
    }
    return amount ? -1 : result;
}

int64_t rp_datatype_elements_in(const rp_datatype *type, int64_t bytes) { return convert(type, bytes, true); }

int64_t rp_datatype_bytes_in(const rp_datatype *type, int64_t elements) { return convert(type, elements, false); }

int rp_data_reject(const char *base, int64_t count, const rp_datatype *type)
{
    int64_t size;
    if (count < 0) return rp_error(RP_ERR_COUNT, "a count is %" PRId64 ", but must not be negative", count);
    if (!type) return rp_error(RP_ERR_TYPE, "a datatype is null, freed or not a datatype");
    if (!type->committed) return rp_error(RP_ERR_TYPE, "a datatype has not been committed with MPI_Type_commit");
    if (__builtin_mul_overflow(count, type->size, &size))
        return rp_error(RP_ERR_COUNT, "%" PRId64 " elements are more than 2^63 bytes", count);
    if (size && base == RP_IN_PLACE) return rp_error(RP_ERR_BUFFER, "MPI_IN_PLACE is not allowed for this buffer");
    /* A null buffer is MPI_BOTTOM, which needs a type made from addresses. */
    if (size && !type->true_lb) return rp_error(RP_ERR_BUFFER, "a buffer of %" PRId64 " bytes is null", size);
    return RP_SUCCESS;
}
