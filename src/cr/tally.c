#include "cr/tally.h"

int rp_tree_split(int count, int radix, int child)
{
    int children = count < radix ? count : radix;
    return child < children ? (int)((int64_t)count * child / children) : count;
}

int rp_tree_depth(int count, int radix)
{
    int depth = 0;
    for (; count > 1; depth++) count = (count - 2) / radix + 1;
    return depth;
}

void rp_tally_enter(rp_tally *tally, uint32_t round)
{
    if (round != tally->round) *tally = (rp_tally){.children = tally->children, .round = round};
}

bool rp_tally_count(rp_tally *tally, rp_step step, uint32_t round)
{
    if (round != tally->round || (unsigned)step >= RP_STEPS || ++tally->ready[step] < tally->children) return false;
    tally->ready[step] = 0;
    return true;
}
