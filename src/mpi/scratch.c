#include "mpi/scratch.h"

#include "util/cpu.h"

#include <stdint.h>

enum { KEPT_BLOCKS = 32, KEPT_BYTES = 16 << 20 };

typedef struct {
    rp_item item;
    size_t size;
    char room[];
} block;

static struct {
    rp_list blocks; /* the least recently used first */
    size_t count, bytes;
} kept;

static block *withdraw(block *one)
{
    rp_list_remove(&kept.blocks, &one->item);
    kept.count--, kept.bytes -= one->size;
    return one;
}

void *rp_scratch_take(rp_list *blocks, size_t size)
{
    block *found = (block *)kept.blocks.last;
    while (found && (found->size < size || found->size / 4 > size)) found = (block *)found->item.previous;
    if (found) withdraw(found);
    else (found = rp_alloc(sizeof *found + size + RP_CACHE_LINE))->size = size;
    rp_list_append(blocks, &found->item);
    return found->room + (-(uintptr_t)found->room & (RP_CACHE_LINE - 1));
}

void rp_scratch_give_back(rp_list *blocks)
{
    for (block *one; (one = (block *)rp_list_take(blocks));) {
        if (one->size > KEPT_BYTES) {
            free(one);
            continue;
        }
        while (kept.blocks.first && (kept.count == KEPT_BLOCKS || kept.bytes + one->size > KEPT_BYTES))
            free(withdraw((block *)kept.blocks.first));
        rp_list_append(&kept.blocks, &one->item);
        kept.count++, kept.bytes += one->size;
    }
}
