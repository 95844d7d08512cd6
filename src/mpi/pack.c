#include "mpi/pack.h"

#include "mpi/device.h"
#include "mpi/typemap.h"

#include <inttypes.h>

enum {
    FEW_STRETCHES = 128,
    BATCH_SIZE = 2048, /* of packed bytes that are gone over once for each stretch */
};

RP_INLINE void move(char *memory, char *packed, size_t size, bool packing)
{
    memcpy(packing ? packed : memory, packing ? memory : packed, size);
}

/* From `part` bytes to twice that, in two moves that may overlap. */
RP_INLINE void move_ends(char *memory, char *packed, size_t size, size_t part, bool packing)
{
    move(memory, packed, part, packing);
    move(memory + size - part, packed + size - part, part, packing);
}

RP_INLINE void move_any(char *memory, char *packed, size_t size, bool packing)
{
    if (size > 32 || size < 4) move(memory, packed, size, packing);
    else if (size >= 16) move_ends(memory, packed, size, 16, packing);
    else if (size >= 8) move_ends(memory, packed, size, 8, packing);
    else move_ends(memory, packed, size, 4, packing);
}

/* Blocks of `size` bytes, `stride` apart in memory and `step` when packed. The common sizes get loops of single moves.
 */
RP_INLINE void loop_over(char *memory, int64_t stride, char *packed, int64_t step, int64_t size, int64_t blocks,
                         bool packing)
{
#define LOOP(action)                                                                                                   \
    _Pragma("GCC unroll 4") for (; blocks; blocks--, memory += stride, packed += step)(action);                        \
    return
#define CASE(bytes)                                                                                                    \
    case bytes: LOOP(move(memory, packed, bytes, packing));
    switch (size) {
        CASE(1) CASE(2) CASE(4) CASE(8) CASE(12) CASE(16) CASE(24) CASE(32) CASE(64) default : break;
    }
    if (size > 32 && size < 64) {
        LOOP(move_ends(memory, packed, size, 32, packing));
    }
    LOOP(move_any(memory, packed, size, packing));
}

static void move_blocks(char *memory, int64_t stride, char *packed, int64_t step, int64_t size, int64_t blocks,
                        bool packing)
{
    if (packing) loop_over(memory, stride, packed, step, size, blocks, true);
    else loop_over(memory, stride, packed, step, size, blocks, false);
}

/* Whole elements, each of the same stretches. */
static void move_elements(char *base, int64_t extent, const rp_stretch *stretches, int64_t stretch_count, char *packed,
                          int64_t count, bool packing)
{
    int64_t size = stretches[stretch_count].start, most = stretch_count == 1 ? count : BATCH_SIZE / size;
    for (int64_t batch; (batch = RP_MIN(count, most)); count -= batch, base += batch * extent, packed += batch * size) {
        for (const rp_stretch *each = stretches; each < stretches + stretch_count; each++)
            move_blocks(base + each->displacement, extent, packed + each->start, size, each[1].start - each->start,
                        batch, packing);
    }
}

/* A part of one element. */
RP_INLINE void move_stretches(char *base, const rp_datatype *type, int64_t offset, char *packed, int64_t size,
                              bool packing)
{
    const rp_stretch *each = type->stretches;
    for (int64_t count = offset ? type->stretch_count : 0; count > 1;) {
        int64_t half = count / 2;
        if (each[half].start <= offset) each += half, count -= half;
        else count = half;
    }
    int64_t end = offset + size, first = RP_MIN(end, each[1].start) - offset;
    move_any(base + each->displacement + offset - each->start, packed, first, packing);
    if (first == size) return;
    int64_t at = (++each)->start;
    for (int64_t next; (next = each[1].start) < end; at = next, each++) {
        /* Lists of single doubles are the common kind, and those for which the loop counts most. */
        if (rp_likely(next - at == 8)) move(base + each->displacement, packed + (at - offset), 8, packing);
        else move_any(base + each->displacement, packed + (at - offset), next - at, packing);
    }
    move_any(base + each->displacement, packed + (at - offset), end - at, packing);
}

static void move_listed(char *base, const rp_datatype *type, int64_t offset, char *packed, int64_t size, bool packing)
{
    for (int64_t bytes; size; size -= bytes, packed += bytes, offset = 0) {
        int64_t count = offset || type->size > BATCH_SIZE / 4 || size < 4 * type->size ? 1 : size / type->size;
        bytes = RP_MIN(size, count * type->size - offset);
        if (count > 1) move_elements(base, type->extent, type->stretches, type->stretch_count, packed, count, packing);
        else if (packing) move_stretches(base, type, offset, packed, bytes, true);
        else move_stretches(base, type, offset, packed, bytes, false);
        base += count * type->extent;
    }
}

/* At least as many stretches as an element has, or more than `limit`. */
static int64_t bound_stretches(const rp_datatype *type, int64_t limit)
{
    int64_t total = type->solid;
    for (const rp_run *run = type->runs; !type->solid && run < type->runs + type->run_count && total <= limit; run++) {
        int64_t block =
            run->type->dense ? 1 : RP_MIN(run->length, limit + 1) * bound_stretches(run->type, FEW_STRETCHES);
        total += RP_MIN(run->blocks, limit + 1) * RP_MIN(block, limit + 1);
    }
    return total > limit ? INT32_MAX : total;
}

static void note_stretch(void *context, char *address, int64_t size, const rp_datatype *part)
{
    rp_datatype *type = context;
    rp_stretch *end = &type->stretches[type->stretch_count];
    if ((void)part, type->stretch_count && end[-1].displacement + end->start - end[-1].start == (intptr_t)address) {
        end->start += size;
        return;
    }
    end->displacement = (intptr_t)address;
    end[1].start = end->start + size;
    type->stretch_count++;
}

/* The list takes no more memory than the runs do. A single long run has a loop of its own. */
static void list_stretches(rp_datatype *type)
{
    int64_t limit =
        type->run_count == 1 ? FEW_STRETCHES / 8 : RP_MIN(FEW_STRETCHES + 3 * type->run_count, INT32_MAX - 1);
    int64_t bound = bound_stretches(type, limit);
    type->stretch_count = bound > limit ? -1 : 0;
    if (bound > limit) return;
    type->stretches = rp_zalloc(bound + 1, sizeof *type->stretches);
    rp_walk_bytes(RP_DATA(NULL, 1, type), 0, type->size, note_stretch, type);
}

static void move_run(const rp_run *run, char *base, int64_t offset, char *packed, int64_t size, bool packing)
{
    rp_data block = {base + run->displacement, run->length, run->type};
    int64_t block_size = rp_data_size(block);
    if (offset >= block_size) block.base += offset / block_size * run->stride, offset %= block_size;
    while (size) {
        int64_t blocks = 1, bytes = RP_MIN(size, block_size - offset);
        if (size > block_size && !offset && rp_data_is_contiguous(block)) {
            blocks = size / block_size;
            bytes = blocks * block_size;
            move_elements(rp_data_start(block), run->stride, (rp_stretch[]){{0, 0}, {0, block_size}}, 1, packed, blocks,
                          packing);
        } else {
            rp_move_scattered(block.base, block.count, block.type, offset, packed, bytes, packing);
        }
        block.base += blocks * run->stride;
        packed += bytes;
        size -= bytes;
        offset = 0;
    }
}

void rp_move_scattered(char *base, int64_t count, rp_datatype *type, int64_t offset, char *packed, int64_t size,
                       bool packing)
{
    rp_data data = {base, count, type};
    if (!size) return;
    if (rp_is_device_view(type)) {
        rp_device_move_packed(data, offset, packed, size, packing);
        return;
    }
    if (rp_data_is_contiguous(data)) return move(rp_data_start(data) + offset, packed, size, packing);
    if (type->solid) {
        rp_run elements = {.type = type, .length = 1, .blocks = data.count, .stride = type->extent};
        return move_run(&elements, data.base, offset, packed, size, packing);
    }
    if (offset >= type->size) data.base += offset / type->size * type->extent, offset %= type->size;
    if (rp_unlikely(!type->stretch_count)) list_stretches(type);
    if (type->stretches) return move_listed(data.base, type, offset, packed, size, packing);
    for (const rp_run *run = rp_run_at(type, offset); size;) {
        int64_t bytes = RP_MIN(size, run->start + run->blocks * run->length * run->type->size - offset);
        move_run(run, data.base, offset - run->start, packed, bytes, packing);
        packed += bytes;
        size -= bytes;
        offset += bytes;
        if (++run == type->runs + type->run_count) run = type->runs, offset = 0, data.base += type->extent;
    }
}

int rp_data_copy_any(rp_data from, rp_data to)
{
    int64_t size = RP_MIN(rp_data_size(from), rp_data_size(to));
    if (from.base == to.base && from.type == to.type) {
        /* already in place */
    } else if (rp_is_device_view(from.type) || rp_is_device_view(to.type)) {
        rp_device_copy_data(from, to, size);
    } else if (rp_data_is_contiguous(from)) {
        rp_unpack(to, 0, rp_data_start(from), size);
    } else if (rp_data_is_contiguous(to)) {
        rp_pack(from, 0, rp_data_start(to), size);
    } else {
        char piece[4096];
        for (int64_t done = 0, bytes; (bytes = RP_MIN(size - done, (int64_t)sizeof piece)); done += bytes) {
            rp_pack(from, done, piece, bytes);
            rp_unpack(to, done, piece, bytes);
        }
    }
    return size < rp_data_size(from) ? RP_ERR_TRUNCATE : RP_SUCCESS;
}

int rp_pack_check(const void *packed, int64_t room, int64_t position, int64_t size)
{
    if (position < 0 || (size && !packed))
        return rp_error(RP_ERR_ARG, "the packed buffer or its position is not usable");
    if (size <= room - position) return RP_SUCCESS;
    return rp_error(RP_ERR_TRUNCATE, "%" PRId64 " bytes from position %" PRId64 " pass the end at %" PRId64, size,
                    position, room);
}

int rp_pack_at(rp_data data, const void *packed, int64_t room, int64_t *position, bool packing)
{
    RP_TRY(rp_data_check(data));
    int64_t size = rp_data_size(data);
    RP_TRY(rp_pack_check(packed, room, *position, size));
    rp_data bytes = rp_describe_buffer((const char *)packed + *position, size, rp_byte);
    if (rp_is_device_view(bytes.type)) rp_device_copy_data(packing ? data : bytes, packing ? bytes : data, size);
    else rp_move_scattered(data.base, data.count, data.type, 0, bytes.base, size, packing);
    *position += size;
    return RP_SUCCESS;
}
