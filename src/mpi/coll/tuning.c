#include "mpi/coll/tuning.h"

#include "mpi/coll/layout.h"
#include "util/params.h"

#include <inttypes.h>
#include <string.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

typedef struct {
    rp_choice forced;

    /* The last search of the rules. */
    int64_t bytes;
    rp_spread spread;
    const rp_rule *rule;

    uint64_t told; /* a bit for each algorithm and reason */
} setting;

struct rp_tuning {
    setting of[RP_COLLECTIVE_LIMIT];
};

static rp_rules rules;

int rp_tuning_start(void)
{
    /* A restart reaches ranks at different points, so it must not change these. */
    for (rp_param *param = rp_param_table; param->name; param++)
        if (!strncmp(param->name, "coll_", strlen("coll_"))) param->source = RP_FROM_PROGRAM;
    rp_why why;
    const char *path = rp_params.coll_tuned_dynamic_rules_filename;
    if (!rp_params.coll_tuned_use_dynamic_rules || !*path || !rp_rules_load(path, &rules, &why)) return RP_SUCCESS;
    rp_rules_free(&rules);
    return rp_error(RP_ERR_OTHER, "%s", why.text);
}

static uint64_t mixed(uint64_t hash, const rp_scope *scope, const rp_choice *choice)
{
    const int64_t numbers[] = {scope->least, scope->most, choice->algorithm, choice->fan, choice->segment};
    return XXH64(numbers, sizeof numbers, hash);
}

int64_t rp_tuning_fingerprint(void)
{
    RP_AUTO struct rp_tuning *now = rp_tuning_new();
    uint64_t hash = 0;
    if (!now || !rp_params.coll_tuned_use_dynamic_rules) return 0;
    for (int id = 0; id < RP_COLLECTIVE_LIMIT; id++) {
        hash = mixed(hash, &(rp_scope){0}, &now->of[id].forced);
        for (size_t i = 0; i < rules.counts[id]; i++) {
            const rp_rule_block *block = &rules.blocks[id][i];
            hash = mixed(hash, &block->scope, &RP_USE(block->spread));
            for (size_t j = 0; j < block->count; j++)
                hash = mixed(hash, &block->rules[j].scope, &block->rules[j].choice);
        }
    }
    return (int64_t)(hash | 1);
}

static void shape_tree(rp_choice *forced, bool chained, int64_t chains, int64_t radix, int64_t segment)
{
    forced->fan = (int)(chained ? chains : radix);
    forced->segment = segment;
}

struct rp_tuning *rp_tuning_new(void)
{
    if (!rp_params.coll_tuned_use_dynamic_rules && !rp_params.coll_tuned_verbose) return NULL;
    struct rp_tuning *made = RP_NEW(struct rp_tuning);
    setting *of = made->of;
    for (int id = 0; id < RP_COLLECTIVE_LIMIT; id++) of[id].bytes = -1;
    if (!rp_params.coll_tuned_use_dynamic_rules) return made;
#define NOTE(name, number) of[number].forced.algorithm = (int)rp_params.coll_tuned_##name##_algorithm;
    RP_COLLECTIVES(NOTE)
#define SHAPE(name)                                                                                                    \
    shape_tree(&of[RP_COLL_##name].forced, rp_params.coll_tuned_##name##_algorithm == RP_##name##_chain,               \
               rp_params.coll_tuned_##name##_algorithm_chain_fanout,                                                   \
               rp_params.coll_tuned_##name##_algorithm_knomial_radix,                                                  \
               rp_params.coll_tuned_##name##_algorithm_segmentsize)
    SHAPE(bcast), SHAPE(reduce);
    of[RP_COLL_allreduce].forced.segment = rp_params.coll_tuned_allreduce_algorithm_segmentsize;
    of[RP_COLL_alltoall].forced.fan = (int)rp_params.coll_tuned_alltoall_algorithm_max_requests;
    return made;
}

typedef enum { BY_DEFAULT, BY_RULE, BY_FORCE, REASONS } reason;

static void tell(const rp_comm *comm, rp_collective collective, int64_t bytes, int algorithm, reason why)
{
    setting *its = &comm->tuning->of[collective];
    uint64_t bit = (uint64_t)1 << (algorithm * REASONS + why);
    if (its->told & bit) return;
    its->told |= bit;
    const char *called = rp_collective_name(collective);
    RP_AUTO char *name = rp_algorithm_name(collective, algorithm);
    RP_AUTO char *cause =
        why == BY_RULE ? rp_format("line %d of %s", its->rule->scope.line, rp_params.coll_tuned_dynamic_rules_filename)
        : why == BY_FORCE ? rp_format("coll_tuned_%s_algorithm", called)
                          : rp_strdup("default");
    rp_say("%s of %" PRId64 " bytes on %d ranks: %s, by %s", called, bytes, comm->size, name, cause);
}

rp_choice rp_tuning_choose(rp_comm *comm, rp_collective collective, int64_t bytes, rp_choice usual)
{
    setting *its = &comm->tuning->of[collective];
    rp_spread spread = comm->layout ? comm->layout->spread : RP_SPREAD_ANY;
    if (its->bytes != bytes || its->spread != spread)
        its->rule = rp_rules_find(&rules, collective, comm->size, its->spread = spread, its->bytes = bytes);
    reason why = its->forced.algorithm ? BY_FORCE : its->rule && its->rule->choice.algorithm ? BY_RULE : BY_DEFAULT;
    rp_choice choice = why == BY_FORCE ? its->forced : why == BY_RULE ? its->rule->choice : usual;
    if (rp_params.coll_tuned_verbose && !comm->rank) tell(comm, collective, bytes, choice.algorithm, why);
    return choice;
}
