#include "mpi/coll/fold.h"

#include <string.h>

/* Up to this many bytes, values are received from many ranks at once. */
enum { BATCHED_SIZE = 1024 };

static inline rp_data at(const rp_fold *fold, const char *base)
{
    return RP_DATA(base, fold->input.count, fold->input.type);
}
static inline bool is_result(const rp_fold *fold, const char *base) { return fold->has_result && base == fold->result; }
static inline bool is_writable(const rp_fold *fold, const char *base)
{
    return base != fold->input.base || is_result(fold, base);
}

static inline char *take_buffer(rp_fold *fold)
{
    if (fold->result_is_free) return fold->result_is_free = false, fold->result;
    return fold->spare_count ? fold->spare[--fold->spare_count]
                             : rp_schedule_scratch(fold->schedule, fold->capacity, fold->input.type).base;
}

static inline void give_back(rp_fold *fold, char *base)
{
    if (is_result(fold, base)) fold->result_is_free = true;
    else if (base != fold->input.base) fold->spare[fold->spare_count++] = base;
}

static void settle_fold(rp_fold *fold);

void rp_fold_open(rp_fold *fold, rp_schedule *schedule, rp_op *op, int64_t capacity, const rp_comm *comm)
{
    fold->schedule = schedule;
    fold->op = op;
    fold->team = rp_team_of(comm->size);
    fold->rank = comm->rank;
    fold->capacity = capacity;
    fold->sending = fold->receiving = false;
    fold->count = fold->spare_count = 0;
}

void rp_fold_begin(rp_fold *fold, rp_data input, const rp_data *result)
{
    if (fold->count) settle_fold(fold);
    while (fold->count) give_back(fold, fold->held[--fold->count].base);
    fold->input = input;
    fold->result = (fold->has_result = result) ? result->base : NULL;
    fold->result_is_free = result && result->base != input.base;
    fold->held[fold->count++] = (rp_subtotal){fold->rank, fold->rank + 1, input.base};
}

void rp_fold_send(rp_fold *fold, int peer)
{
    if (fold->receiving) settle_fold(fold);
    for (int i = 0; i < fold->count; i++) rp_schedule_send(fold->schedule, at(fold, fold->held[i].base), peer);
    fold->sending = true;
}

static void post(rp_fold *fold, int low, int high, int peer)
{
    if (fold->count > RP_FOLD_LIMIT - RP_RANGE_SUBTREES) settle_fold(fold);
    for (int end; low < high; low = end) {
        rp_subtotal added = {low, end = rp_subtree_end(fold->team, low, high), take_buffer(fold)};
        int place = fold->count++;
        for (; place && fold->held[place - 1].low > low; place--) fold->held[place] = fold->held[place - 1];
        fold->held[place] = added;
        rp_schedule_receive(fold->schedule, at(fold, added.base), peer);
    }
    fold->receiving = true;
}

void rp_fold_receive(rp_fold *fold, int low, int high, int peer)
{
    (rp_data_size(fold->input) <= BATCHED_SIZE ? post : rp_fold_absorb)(fold, low, high, peer);
}

static inline bool are_halves(const rp_fold *fold, const rp_subtotal *left, const rp_subtotal *right)
{
    return left->high == right->low && rp_subtree_end(fold->team, left->low, right->high) == right->high;
}

/* The program's operations overwrite their right operand. */
static void merge(rp_fold *fold, rp_subtotal *left, const rp_subtotal *right)
{
    bool into_left = !fold->op->function && (is_result(fold, left->base) || !is_writable(fold, right->base));
    char *out = fold->result_is_free             ? take_buffer(fold)
                : into_left                      ? left->base
                : is_writable(fold, right->base) ? right->base
                                                 : take_buffer(fold);
    rp_schedule_reduce(fold->schedule, fold->op, left->base, right->base, at(fold, out));
    if (out != left->base) give_back(fold, left->base);
    if (out != right->base) give_back(fold, right->base);
    *left = (rp_subtotal){left->low, right->high, out};
}

static void merge_all(rp_fold *fold)
{
    int kept = 1;
    for (int i = 1; i < fold->count; i++) {
        fold->held[kept++] = fold->held[i];
        for (; kept > 1 && are_halves(fold, &fold->held[kept - 2], &fold->held[kept - 1]); kept--)
            merge(fold, &fold->held[kept - 2], &fold->held[kept - 1]);
    }
    fold->count = kept;
}

static void settle_fold(rp_fold *fold)
{
    if (fold->sending || fold->receiving) rp_schedule_wait(fold->schedule);
    fold->sending = fold->receiving = false;
    merge_all(fold);
}

void rp_fold_absorb(rp_fold *fold, int low, int high, int peer)
{
    if (fold->receiving) settle_fold(fold);
    rp_subtotal theirs = {low, high, NULL}, *ours = fold->held;
    while (ours < fold->held + fold->count - 1 && ours->high != low && ours->low != high) ours++;
    bool on_left = low < ours->low;
    if (rp_subtree_end(fold->team, low, high) != high ||
        !are_halves(fold, on_left ? &theirs : ours, on_left ? ours : &theirs))
        return post(fold, low, high, peer), settle_fold(fold);
    bool in_place = !fold->result_is_free && !fold->sending && is_writable(fold, ours->base);
    char *out = in_place ? ours->base : take_buffer(fold);
    rp_schedule_combine(fold->schedule, fold->op, ours->base, at(fold, out), peer, on_left);
    if (!in_place) give_back(fold, ours->base);
    *ours = (rp_subtotal){RP_MIN(low, ours->low), RP_MAX(high, ours->high), out};
    fold->sending = false;
    if (fold->count > 1) merge_all(fold);
}

void rp_fold_ascend(rp_fold *fold, const rp_tree *tree)
{
    for (int i = tree->count; i--;)
        (tree->count > 1 ? rp_fold_receive : rp_fold_absorb)(fold, tree->children[i].low, tree->children[i].high,
                                                             tree->children[i].head);
    if (tree->parent >= 0) rp_fold_send(fold, tree->parent);
}

void rp_fold_finish(rp_fold *fold)
{
    if (fold->receiving) settle_fold(fold);
    if (fold->held->base != fold->result)
        rp_schedule_copy(fold->schedule, at(fold, fold->held->base), at(fold, fold->result));
}
