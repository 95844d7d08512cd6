#include "mpi/coll/image.h"

#include "mpi/coll/team.h"

rp_image rp_image_for(rp_schedule *schedule, int64_t block, rp_branch range)
{
    char *bytes = rp_schedule_allocate(schedule, (range.high - range.low) * block);
    return (rp_image){bytes - range.low * block, block, NULL, INT64_MAX, true};
}

rp_image rp_image_of(rp_schedule *schedule, const rp_blocks *blocks, int size)
{
    rp_data first = rp_block_of(blocks, 0);
    rp_image image = {rp_data_start(first), rp_data_size(first), NULL, INT64_MAX, !first.type->dense};
    if (blocks->varying) {
        int64_t *offsets = rp_schedule_allocate(schedule, (size + 1L) * sizeof *offsets);
        offsets[0] = 0;
        for (int rank = 0; rank < size; rank++) {
            rp_data block = rp_block_of(blocks, rank);
            image.is_copy |=
                block.count && (rp_is_device_view(block.type) || rp_data_start(block) != image.bytes + offsets[rank]);
            offsets[rank + 1] = offsets[rank] + rp_data_size(block);
        }
        image.offsets = offsets;
    }
    if (image.is_copy) image.bytes = rp_schedule_allocate(schedule, rp_image_offset(&image, size));
    return image;
}

void rp_plan_imaging(rp_schedule *schedule, const rp_image *image, const rp_blocks *blocks, int size, bool into_image)
{
    if (!image->is_copy) return;
    rp_schedule_wait(schedule);
    for (int rank = 0; rank < size; rank++) {
        rp_data block = rp_block_of(blocks, rank), part = rp_image_part(image, rank, rank + 1);
        rp_schedule_copy(schedule, into_image ? block : part, into_image ? part : block);
    }
}

void rp_plan_gathering(rp_schedule *schedule, const rp_image *image, const rp_tree *tree)
{
    for (const rp_branch *child = tree->children + tree->count; child-- > tree->children;)
        rp_plan_receive(schedule, rp_image_part(image, child->low, child->high), child->head);
    rp_schedule_wait(schedule);
    if (tree->parent >= 0) rp_plan_send(schedule, rp_image_part(image, tree->own.low, tree->own.high), tree->parent);
}

void rp_plan_scattering(rp_schedule *schedule, const rp_image *image, const rp_tree *tree)
{
    if (tree->parent >= 0) rp_plan_receive(schedule, rp_image_part(image, tree->own.low, tree->own.high), tree->parent);
    rp_schedule_wait(schedule);
    for (const rp_branch *child = tree->children; child < tree->children + tree->count; child++)
        rp_plan_send(schedule, rp_image_part(image, child->low, child->high), child->head);
}

/* Sends or receives `count` blocks from block `first` on, in two messages if they pass the end. */
static void move_stretch(rp_schedule *schedule, void (*move)(rp_schedule *, rp_data, int), const rp_image *image,
                         int first, int count, int size, int peer)
{
    move(schedule, rp_image_part(image, first, RP_MIN(first + count, size)), peer);
    if (first + count > size) move(schedule, rp_image_part(image, 0, first + count - size), peer);
}

/* In place, so nothing is rotated at the end. With a power of two of ranks, this is recursive doubling. */
void rp_plan_bruck(rp_schedule *schedule, const rp_image *image, int holder, const rp_comm *comm)
{
    int rank = comm->rank, size = comm->size;
    bool doubling = !rp_team_of(size).extra;
    for (int have = 1; have < size; have *= 2) {
        int count = RP_MIN(have, size - have), from = doubling ? rank ^ have : rp_wrap(rank + have, size);
        int to = doubling ? from : rp_wrap(rank - have, size);
        if (to != holder) move_stretch(schedule, rp_plan_send, image, doubling ? rank & -have : rank, count, size, to);
        if (rank != holder)
            move_stretch(schedule, rp_plan_receive, image, doubling ? from & -have : from, count, size, from);
        rp_schedule_wait(schedule);
    }
}

void rp_plan_ring(rp_schedule *schedule, const rp_image *image, int holder, const rp_comm *comm)
{
    int size = comm->size, next = rp_wrap(comm->rank + 1, size), previous = rp_wrap(comm->rank - 1, size);
    for (int sent = comm->rank, due = next; due != comm->rank; sent = due, due = rp_wrap(due + 1, size)) {
        if (previous != holder) rp_plan_send(schedule, rp_image_part(image, sent, sent + 1), previous);
        if (comm->rank != holder) rp_plan_receive(schedule, rp_image_part(image, due, due + 1), next);
        rp_schedule_wait(schedule);
    }
}
