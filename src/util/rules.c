#include "util/rules.h"

#include "util/memory.h"
#include "util/text.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <strings.h>

#define VERSION_TAG "rule-file-version-"
#define BLANKS " \t\f\v"

typedef struct {
    const char *at;
    int line;
    int64_t version;
    rp_why *why;
} reader;

static void skip_blanks(reader *in)
{
    for (;; in->at++, in->line++) {
        in->at += strspn(in->at, BLANKS);
        if (*in->at == '#') in->at += strcspn(in->at, "\n");
        if (*in->at != '\n') return;
    }
}

static int read_number(reader *in, const char *what, int64_t most, int64_t *number)
{
    int before = in->line, length;
    char *end;
    skip_blanks(in);
    if (!(length = (int)strcspn(in->at, BLANKS "\n#")))
        return rp_fail(in->why, "line %d: the file ends before %s; a count above is too high", before, what);
    errno = 0;
    *number = strtoll(in->at, &end, 0);
    if (errno || end != in->at + length || *number < 0 || *number > most)
        return rp_fail(in->why, "line %d: expected %s, from 0 to %" PRId64 ", but found \"%.*s\"", in->line, what, most,
                       RP_MIN(length, 40), in->at);
    in->at = end;
    return 0;
}

int rp_rule_add(rp_rule_block *block, rp_collective collective, rp_rule rule, const char *algorithm, int requests,
                rp_why *why)
{
    if ((rule.choice.algorithm = rp_algorithm_find(rp_algorithm_names(collective), algorithm)) < 0)
        return rp_fail(why, "line %d: %s has no algorithm %.40s; from 0 up, it has %s", rule.scope.line,
                       rp_collective_name(collective), algorithm, rp_algorithm_names(collective));
    if (collective == RP_COLL_alltoall) rule.choice.fan = requests;
    RP_APPEND(block->rules, block->count, rule);
    return 0;
}

static int read_rule(reader *in, rp_collective collective, rp_rule_block *block)
{
    rp_rule rule = {0};
    int64_t algorithm, fan, requests = 0;
    if (read_number(in, "a message size", INT64_MAX, &rule.scope.least)) return -1;
    rule.scope.line = in->line;
    if (read_number(in, "an algorithm", INT32_MAX, &algorithm) || read_number(in, "a fan-out", INT32_MAX, &fan) ||
        read_number(in, "a segment size", INT64_MAX, &rule.choice.segment))
        return -1;
    bool has_more = in->version > 1 && !strchr("#\n", in->at[strspn(in->at, BLANKS)]);
    if (has_more && read_number(in, "a number of requests", INT32_MAX, &requests)) return -1;
    rule.choice.fan = (int)fan;
    RP_AUTO char *name = rp_format("%" PRId64, algorithm);
    return rp_rule_add(block, collective, rule, name, (int)requests, in->why);
}

static int by_start(const void *first, const void *second)
{
    const rp_scope *a = first, *b = second;
    return a->least != b->least ? (a->least < b->least ? -1 : 1) : a->line - b->line;
}

/* Sorts rules or blocks, and has each reach up to the next. */
static int join_scopes(void *items, size_t count, size_t size, rp_why *why)
{
    if (count) qsort(items, count, size, by_start);
    for (size_t i = 0; i < count; i++) {
        rp_scope *scope = (void *)((char *)items + i * size), *next = (void *)((char *)scope + size);
        if (i + 1 < count && next->least == scope->least)
            return rp_fail(why, "line %d: line %d is for size %" PRId64 " already", next->line, scope->line,
                           scope->least);
        scope->most = i + 1 < count ? next->least - 1 : INT64_MAX;
    }
    return 0;
}

static int read_block(reader *in, rp_collective collective, rp_rule_block *block)
{
    int64_t count;
    if (read_number(in, "a communicator size", INT32_MAX, &block->scope.least)) return -1;
    block->scope.line = in->line;
    if (read_number(in, "a number of rules", INT32_MAX, &count)) return -1;
    while (count--)
        if (read_rule(in, collective, block)) return -1;
    return join_scopes(block->rules, block->count, sizeof *block->rules, in->why);
}

static int read_collective(reader *in, rp_rules *rules)
{
    int64_t id, count;
    if (read_number(in, "a collective", RP_COLLECTIVE_LIMIT - 1, &id)) return -1;
    if (rules->counts[id]) return rp_fail(in->why, "line %d: %s has rules already", in->line, rp_collective_name(id));
    if (read_number(in, "a number of communicator sizes", INT32_MAX, &count)) return -1;
    while (count--) {
        RP_APPEND(rules->blocks[id], rules->counts[id], (rp_rule_block){0});
        if (read_block(in, id, &rules->blocks[id][rules->counts[id] - 1])) return -1;
    }
    if (join_scopes(rules->blocks[id], rules->counts[id], sizeof(rp_rule_block), in->why)) return -1;
    if (rules->counts[id]) rules->blocks[id]->scope.least = 0;
    return 0;
}

int rp_rules_parse(const char *text, rp_rules *rules, rp_why *why)
{
    reader in = {text, 1, 1, why};
    int64_t count;
    skip_blanks(&in);
    if (*in.at == '{' || *in.at == '/') return rp_rules_parse_json(text, rules, why);
    if (!strncasecmp(in.at, VERSION_TAG, strlen(VERSION_TAG))) {
        in.at += strlen(VERSION_TAG);
        if (read_number(&in, "a version", 2, &in.version)) return -1;
    }
    if (read_number(&in, "the number of collectives", RP_COLLECTIVE_LIMIT, &count)) return -1;
    while (count--)
        if (read_collective(&in, rules)) return -1;
    skip_blanks(&in);
    return *in.at ? rp_fail(why, "line %d: this is past the last rule; a count above is too low", in.line) : 0;
}

int rp_rules_load(const char *path, rp_rules *rules, rp_why *why)
{
    RP_AUTO char *text = rp_text_load(path, why);
    if (!text) return -1;
    return rp_rules_parse(text, rules, why) ? rp_fail(why, "%s, %s", path, why->text) : 0;
}

void rp_rules_free(rp_rules *rules)
{
    for (int id = 0; id < RP_COLLECTIVE_LIMIT; id++) {
        for (size_t i = 0; i < rules->counts[id]; i++) free(rules->blocks[id][i].rules);
        free(rules->blocks[id]);
    }
    *rules = (rp_rules){0};
}

static bool covers(rp_scope scope, int64_t size) { return scope.least <= size && size <= scope.most; }

const rp_rule *rp_rules_find(const rp_rules *rules, rp_collective collective, int ranks, rp_spread spread,
                             int64_t bytes)
{
    for (size_t i = 0; i < rules->counts[collective]; i++) {
        const rp_rule_block *block = &rules->blocks[collective][i];
        if (!covers(block->scope, ranks) || block->spread & ~spread) continue;
        for (size_t j = 0; j < block->count; j++)
            if (covers(block->rules[j].scope, bytes)) return &block->rules[j];
        break;
    }
    return NULL;
}
