/* The shape of the tree of hosts, and adding up its answers to a step. */
#ifndef RP_CR_TALLY_H
#define RP_CR_TALLY_H

#include "cr/step.h"

/* A point of the tree deals the `count` hosts below it to at most `radix` children, in runs. The first host of a run
 * is the child, and the rest lie below that. Returns where a child's run starts, or `count` if there is no such child.
 */
int rp_tree_split(int count, int radix, int child);

/* The number of levels below the first host of a run. */
int rp_tree_depth(int count, int radix);

/* Counts the children of one point in the tree of hosts as they get ready. */
typedef struct {
    int children;
    uint32_t round;
    int ready[RP_STEPS];
} rp_tally;

/* A step of this round is going down the tree. */
void rp_tally_enter(rp_tally *tally, uint32_t round);

/* Returns true when this was the last child. */
bool rp_tally_count(rp_tally *tally, rp_step step, uint32_t round);

#endif
