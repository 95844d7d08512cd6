#include "mpi/constructors.h"

#include "mpi/face.h"

#include <inttypes.h>

enum { INTEGERS = RP_RECIPE_INTEGERS, ADDRESSES = RP_RECIPE_ADDRESSES, COUNTS = RP_RECIPE_COUNTS };

static void note(rp_datatype *type, int list, int64_t value)
{
    RP_APPEND(type->recipe.values[list], type->recipe.length[list], value);
}

static void note_all(rp_datatype *type, int list, rp_ints values, int64_t count)
{
    for (int64_t i = 0; i < count; i++) note(type, list, rp_ints_at(values, i));
}

static int note_origin(rp_datatype *type, int combiner, rp_datatype *const *olds, int64_t count)
{
    type->recipe.combiner = combiner;
    for (int64_t i = 0; i < count; i++) note(type, RP_RECIPE_TYPES, ((rp_object *)rp_retain(olds[i]))->id);
    return RP_SUCCESS;
}

static int from_run(rp_run run, rp_datatype **made) { return rp_datatype_build(rp_memdup(&run, sizeof run), 1, made); }

static int copy_of(rp_datatype *old, int64_t count, rp_datatype **made)
{
    return from_run((rp_run){.type = old, .length = count, .blocks = 1}, made);
}

static int check_length(int64_t length)
{
    return length < 0 ? rp_error(RP_ERR_ARG, "a block length is %" PRId64 ", but must not be negative", length) : 0;
}

static int to_bytes(int64_t amount, int64_t unit, int64_t *bytes)
{
    if (!__builtin_mul_overflow(amount, unit, bytes)) return RP_SUCCESS;
    return rp_error(RP_ERR_VALUE_TOO_LARGE, "a displacement is more than 2^63 bytes");
}

int rp_type_dup(rp_datatype *old, rp_datatype **made)
{
    RP_TRY(copy_of(old, 1, made));
    (*made)->committed = old->committed;
    (*made)->scalar = old->scalar;
    note_origin(*made, RP_COMBINER_DUP, &old, 1);
    int error = rp_attributes_copy(&old->holder, &(*made)->holder);
    if (error) rp_attributes_clear(&(*made)->holder), rp_datatype_release(*made);
    return error;
}

int rp_type_contiguous(bool large, int64_t count, rp_datatype *old, rp_datatype **made)
{
    RP_TRY(copy_of(old, count, made));
    note(*made, large ? COUNTS : INTEGERS, count);
    return note_origin(*made, RP_COMBINER_CONTIGUOUS, &old, 1);
}

int rp_type_resized(bool large, rp_datatype *old, int64_t lb, int64_t extent, rp_datatype **made)
{
    RP_TRY(copy_of(old, 1, made));
    rp_datatype_set_bounds(*made, lb, extent);
    note_all(*made, large ? COUNTS : ADDRESSES, (rp_ints){(int64_t[]){lb, extent}, true}, 2);
    return note_origin(*made, RP_COMBINER_RESIZED, &old, 1);
}

int rp_type_vector(bool large, int combiner, int64_t count, int64_t length, int64_t stride, rp_datatype *old,
                   rp_datatype **made)
{
    bool in_bytes = combiner == RP_COMBINER_HVECTOR;
    rp_run run = {.type = old, .length = length, .blocks = count};
    RP_TRY(check_length(length));
    RP_TRY(to_bytes(stride, in_bytes ? 1 : old->extent, &run.stride));
    RP_TRY(from_run(run, made));
    note_all(*made, large ? COUNTS : INTEGERS, (rp_ints){(int64_t[]){count, length}, true}, 2);
    note(*made, large ? COUNTS : in_bytes ? ADDRESSES : INTEGERS, stride);
    return note_origin(*made, combiner, &old, 1);
}

int rp_type_blocks(bool large, int combiner, int64_t count, rp_ints lengths, rp_ints displacements,
                   rp_datatype *const *types, rp_datatype **made)
{
    bool is_struct = combiner == RP_COMBINER_STRUCT;
    bool one_length = combiner == RP_COMBINER_INDEXED_BLOCK || combiner == RP_COMBINER_HINDEXED_BLOCK;
    bool in_bytes = combiner != RP_COMBINER_INDEXED && combiner != RP_COMBINER_INDEXED_BLOCK;
    if (count && (!lengths.values || !displacements.values || !types)) return rp_error(RP_ERR_ARG, "an array is null");
    RP_AUTO rp_run *runs = rp_zalloc(count, sizeof *runs);
    for (int64_t i = 0; i < count; i++) {
        rp_datatype *old = types[is_struct ? i : 0];
        if (!old) return rp_error(RP_ERR_TYPE, "datatype %" PRId64 " is null, freed or not a datatype", i);
        runs[i] = (rp_run){.type = old, .length = rp_ints_at(lengths, one_length ? 0 : i), .blocks = 1};
        RP_TRY(check_length(runs[i].length));
        RP_TRY(to_bytes(rp_ints_at(displacements, i), in_bytes ? 1 : old->extent, &runs[i].displacement));
    }
    rp_run *taken = runs;
    runs = NULL;
    RP_TRY(rp_datatype_build(taken, count, made));

    rp_datatype *type = *made;
    if (is_struct && !type->resized) { /* padded as a C compiler would */
        rp_datatype_set_bounds(type, type->lb,
                               (type->extent + type->alignment - 1) / type->alignment * type->alignment);
        type->resized = false;
    }
    note(type, large ? COUNTS : INTEGERS, count);
    note_all(type, large ? COUNTS : INTEGERS, lengths, one_length ? 1 : count);
    note_all(type, large ? COUNTS : in_bytes ? ADDRESSES : INTEGERS, displacements, count);
    return note_origin(type, combiner, types, is_struct ? count : 1);
}

/* Which indexes of one dimension belong to the type: `blocks` blocks of `length`, `period` apart from `first`, and
 * then one more of `rest`. */
typedef struct {
    int64_t size, first, length, blocks, period, rest;
} selection;

static int select_from_array(int dimensions, const selection *chosen, int order, rp_datatype *old, rp_datatype **made)
{
    if (order != RP_ORDER_C && order != RP_ORDER_FORTRAN)
        return rp_error(RP_ERR_ARG, "the order is neither MPI_ORDER_C nor MPI_ORDER_FORTRAN");
    rp_datatype *inner = rp_retain(old);
    for (int i = 0; i < dimensions; i++) {
        const selection *pick = &chosen[order == RP_ORDER_C ? dimensions - 1 - i : i];
        int64_t unit = inner->extent, extent;
        int error = to_bytes(pick->size, unit, &extent);
        if (!error) {
            rp_run runs[] = {{inner, pick->first * unit, pick->length, pick->blocks, pick->period * unit, 0},
                             {inner, (pick->first + pick->blocks * pick->period) * unit, pick->rest, 1, 0, 0}};
            error = rp_datatype_build(rp_memdup(runs, sizeof runs), 2, made);
        }
        rp_datatype_release(inner);
        RP_TRY(error);
        rp_datatype_set_bounds(inner = *made, 0, extent);
    }
    return RP_SUCCESS;
}

static int check_dimensions(int dimensions, bool arrays_given)
{
    if (dimensions < 1) return rp_error(RP_ERR_DIMS, "an array needs at least one dimension, not %d", dimensions);
    return arrays_given ? RP_SUCCESS : rp_error(RP_ERR_ARG, "an array is null");
}

int rp_type_subarray(bool large, int dimensions, rp_ints sizes, rp_ints subsizes, rp_ints starts, int order,
                     rp_datatype *old, rp_datatype **made)
{
    RP_TRY(check_dimensions(dimensions, sizes.values && subsizes.values && starts.values));
    RP_AUTO selection *chosen = rp_zalloc(dimensions, sizeof *chosen);
    for (int i = 0; i < dimensions; i++) {
        selection pick = {rp_ints_at(sizes, i), rp_ints_at(starts, i), rp_ints_at(subsizes, i), .blocks = 1};
        if (pick.size < 1 || pick.length < 0 || pick.first < 0 || pick.first > pick.size - pick.length)
            return rp_error(RP_ERR_ARG, "in dimension %d, %" PRId64 " elements from %" PRId64 " do not fit in %" PRId64,
                            i, pick.length, pick.first, pick.size);
        chosen[i] = pick;
    }
    RP_TRY(select_from_array(dimensions, chosen, order, old, made));
    note(*made, INTEGERS, dimensions);
    note_all(*made, large ? COUNTS : INTEGERS, sizes, dimensions);
    note_all(*made, large ? COUNTS : INTEGERS, subsizes, dimensions);
    note_all(*made, large ? COUNTS : INTEGERS, starts, dimensions);
    note(*made, INTEGERS, rp_face_constant(RP_GROUP_ORDER, order));
    return note_origin(*made, RP_COMBINER_SUBARRAY, &old, 1);
}

/* Every distribution deals out blocks in turn; they differ in the block's length. */
static int distribute(int64_t size, int distribution, int argument, int processes, int place, selection *pick)
{
    bool by_default = argument == RP_DISTRIBUTE_DFLT_DARG;
    int64_t length = 0;
    if (distribution == RP_DISTRIBUTE_NONE) length = size;
    if (distribution == RP_DISTRIBUTE_CYCLIC) length = by_default ? 1 : argument;
    if (distribution == RP_DISTRIBUTE_BLOCK) length = by_default ? (size + processes - 1) / processes : argument;
    if (size < 1 || length < 1 || (distribution == RP_DISTRIBUTE_BLOCK && length * processes < size))
        return rp_error(RP_ERR_ARG, "that distribution cannot spread %" PRId64 " elements over %d processes", size,
                        processes);
    int64_t first = RP_MIN(place * length, size), period = length * processes, left = size - first;
    int64_t blocks = left / period + (left % period >= length);
    *pick = (selection){size, first, length, blocks, period, left % period < length ? left % period : 0};
    return RP_SUCCESS;
}

int rp_type_darray(bool large, int size, int rank, int dimensions, rp_ints sizes, const int *distributions,
                   const int *arguments, const int *grid, int order, rp_datatype *old, rp_datatype **made)
{
    RP_TRY(check_dimensions(dimensions, sizes.values && distributions && arguments && grid));
    if (rank < 0 || rank >= size) return rp_error(RP_ERR_RANK, "rank %d is not one of %d processes", rank, size);
    RP_AUTO selection *chosen = rp_zalloc(dimensions, sizeof *chosen);
    int below = size; /* the processes that one step in this dimension passes over */
    for (int i = 0; i < dimensions; i++) {
        if (grid[i] < 1 || below % grid[i] || (i == dimensions - 1 && below != grid[i]))
            return rp_error(RP_ERR_ARG, "the process grid does not hold exactly %d processes", size);
        below /= grid[i];
        RP_TRY(distribute(rp_ints_at(sizes, i), distributions[i], arguments[i], grid[i], rank / below % grid[i],
                          chosen + i));
    }
    RP_TRY(select_from_array(dimensions, chosen, order, old, made));
    note_all(*made, INTEGERS, (rp_ints){(int[]){size, rank, dimensions}, false}, 3);
    note_all(*made, large ? COUNTS : INTEGERS, sizes, dimensions);
    for (int i = 0; i < dimensions; i++)
        note(*made, INTEGERS, rp_face_constant(RP_GROUP_DISTRIBUTION, distributions[i]));
    for (int i = 0; i < dimensions; i++) note(*made, INTEGERS, rp_face_constant(RP_GROUP_DARG, arguments[i]));
    note_all(*made, INTEGERS, (rp_ints){grid, false}, dimensions);
    note(*made, INTEGERS, rp_face_constant(RP_GROUP_ORDER, order));
    return note_origin(*made, RP_COMBINER_DARRAY, &old, 1);
}

static int check_form(const rp_datatype *type, bool large)
{
    if (large || !type->recipe.length[COUNTS]) return RP_SUCCESS;
    return rp_error(RP_ERR_TYPE, "a datatype made with large counts needs the large-count form of this function");
}

int rp_type_envelope(const rp_datatype *type, int64_t *integers, int64_t *addresses, int64_t *counts, int64_t *types,
                     int *combiner)
{
    RP_TRY(check_form(type, counts));
    *integers = type->recipe.length[INTEGERS];
    *addresses = type->recipe.length[ADDRESSES];
    if (counts) *counts = type->recipe.length[COUNTS];
    *types = type->recipe.length[RP_RECIPE_TYPES];
    *combiner = type->recipe.combiner;
    return RP_SUCCESS;
}

int rp_type_contents(const rp_datatype *type, const int64_t room[RP_RECIPE_LISTS], int *integers, int64_t *addresses,
                     int64_t *counts, rp_datatype **types)
{
    const rp_recipe *recipe = &type->recipe;
    const void *arrays[RP_RECIPE_LISTS] = {integers, addresses, counts, types};
    if (rp_is_predefined(type)) return rp_error(RP_ERR_TYPE, "%s is predefined and has no contents", type->holder.name);
    RP_TRY(check_form(type, counts));
    for (int list = 0; list < RP_RECIPE_LISTS; list++)
        if (recipe->length[list] > (arrays[list] ? room[list] : 0))
            return rp_error(RP_ERR_ARG, "an array is shorter than MPI_Type_get_envelope says it must be");
    for (int64_t i = 0; i < recipe->length[INTEGERS]; i++) integers[i] = (int)recipe->values[INTEGERS][i];
    for (int64_t i = 0; i < recipe->length[ADDRESSES]; i++) addresses[i] = recipe->values[ADDRESSES][i];
    for (int64_t i = 0; i < recipe->length[COUNTS]; i++) counts[i] = recipe->values[COUNTS][i];
    for (int64_t i = 0; i < recipe->length[RP_RECIPE_TYPES]; i++)
        types[i] = rp_retain(rp_object_find(recipe->values[RP_RECIPE_TYPES][i], RP_KIND_DATATYPE));
    return RP_SUCCESS;
}
