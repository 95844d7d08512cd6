/* Files of rules that choose collective algorithms, in Open MPI's two formats. See docs/tuning.md. */
#ifndef RP_UTIL_RULES_H
#define RP_UTIL_RULES_H

#include "util/algorithms.h"
#include "util/status.h"

#include <stddef.h>
#include <stdint.h>

/* Bits, since a communicator of one rank is both. */
typedef enum { RP_SPREAD_ANY, RP_SPREAD_ONE_HOST, RP_SPREAD_ONE_PER_HOST } rp_spread;

/* Where rules and blocks apply: from `least` to `most` bytes or ranks. */
typedef struct {
    int64_t least, most;
    int line;
} rp_scope;

/* 0 leaves any of these to Reprise. */
typedef struct {
    int algorithm;
    int fan; /* of a tree, or the requests under way at once */
    int64_t segment;
} rp_choice;

typedef struct {
    rp_scope scope;
    rp_choice choice;
} rp_rule;

typedef struct {
    rp_scope scope;
    rp_spread spread;
    rp_rule *rules;
    size_t count;
} rp_rule_block;

/* All zeroes is a file without rules. */
typedef struct {
    rp_rule_block *blocks[RP_COLLECTIVE_LIMIT];
    size_t counts[RP_COLLECTIVE_LIMIT];
} rp_rules;

/* Takes the text as rp_text_load gives it. A message starts with the line. The rules are to be freed in any case. */
int rp_rules_parse(const char *text, rp_rules *rules, rp_why *why);
int rp_rules_load(const char *path, rp_rules *rules, rp_why *why);
void rp_rules_free(rp_rules *rules);

/* The first rule that applies of the first block that does, or NULL. */
const rp_rule *rp_rules_find(const rp_rules *rules, rp_collective collective, int ranks, rp_spread spread,
                             int64_t bytes);

/* Between the files of the two formats. */
int rp_rules_parse_json(const char *text, rp_rules *rules, rp_why *why);
int rp_rule_add(rp_rule_block *block, rp_collective collective, rp_rule rule, const char *algorithm, int requests,
                rp_why *why);

#endif
