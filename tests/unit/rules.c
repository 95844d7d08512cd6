#include "unit.h"

#include "util/memory.h"
#include "util/rules.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#define AUTO_RULES __attribute__((cleanup(rp_rules_free))) rp_rules

enum { BLOCKS = 4, RULES = 5 };

static void shuffle(int *order, int count)
{
    for (int i = 0; i < count; i++) {
        int other = draw(i + 1);
        order[i] = order[other], order[other] = i;
    }
}

static int algorithm_of(int block, int rule) { return 1 + (3 * block + rule) % 9; }

/* Block b is for 4b + 4 ranks and more, and rule r for 100r bytes and more. */
static void write_classic(FILE *out, const int *blocks, const int *rules)
{
    const char *end = ONE_OF("\n", "\r\n", " # why\n\n", "\t\n");
    bool second = draw(2);
    fprintf(out, "%s1%s7%s%d%s", second ? "rule-file-version-2\n" : "", end, end, BLOCKS, end);
    for (int b = 0; b < BLOCKS; b++) {
        fprintf(out, "%d%s%d", 4 * blocks[b] + 4, end, RULES);
        for (int r = 0; r < RULES; r++)
            fprintf(out, draw(2) ? "%s%d %d\t2 64%s" : "%s%#x %d 2 0100%s", end, 100 * rules[r],
                    algorithm_of(blocks[b], rules[r]), second && draw(2) ? " 5" : "");
        fputs(b + 1 < BLOCKS || draw(2) ? end : "", out);
    }
}

static void write_json(FILE *out, const int *blocks, const int *rules)
{
    fprintf(out, "{\"collectives\": {\"%s\": [", ONE_OF("bcast", "BCAST"));
    for (const int *b = blocks; b < blocks + BLOCKS; b++) {
        fprintf(out, "\r\n{\"comm_size_min\": %d, \"comm_size_max\": %d, \"rules\": [", *b ? 4 * *b + 4 : 0,
                *b + 1 < BLOCKS ? 4 * *b + 7 : 999);
        for (const int *r = rules; r < rules + RULES; r++) {
            RP_AUTO char *name = rp_algorithm_name(RP_COLL_bcast, algorithm_of(*b, *r));
            RP_AUTO char *most = *r + 1 < RULES ? rp_format("%d", 100 * *r + 99) : rp_strdup("\"inf\"");
            fprintf(
                out,
                "{\"alg\": \"%s\", \"msg_size_min\": %d, \"Msg_Size_Max\": %s, \"faninout\": 2, \"seg_size\": 64},\n",
                name, 100 * *r, most);
        }
        fputs("]},", out);
    }
    fputs("]}}", out);
}

static char *draw_file(size_t *size)
{
    int blocks[BLOCKS] = {0}, rules[RULES] = {0};
    char *text;
    FILE *out = open_memstream(&text, size);
    REQUIRE(out);
    shuffle(blocks, BLOCKS), shuffle(rules, RULES);
    fputs(ONE_OF("", "\xef\xbb\xbf"), out);
    (draw(2) ? write_classic : write_json)(out, blocks, rules);
    fclose(out);
    return text;
}

PROPERTY(both_formats_read_alike_in_any_order, 100)
{
    AUTO_RULES rules = {0};
    rp_why why;
    size_t size;
    RP_AUTO char *text = draw_file(&size);
    ck_assert_msg(!rp_rules_load(file_with(text, size), &rules, &why), "%s", why.text);
    for (int i = 0; i < 100; i++) {
        int ranks = 1 + draw(30), bytes = draw(700);
        const rp_rule *rule = rp_rules_find(&rules, RP_COLL_bcast, ranks, RP_SPREAD_ANY, bytes);
        REQUIRE(rule && rule->choice.fan == 2 && rule->choice.segment == 64);
        REQUIRE(rule->choice.algorithm ==
                algorithm_of(RP_MIN(RP_MAX(ranks / 4 - 1, 0), BLOCKS - 1), RP_MIN(bytes / 100, RULES - 1)));
        REQUIRE(!rp_rules_find(&rules, RP_COLL_reduce, ranks, RP_SPREAD_ANY, bytes));
    }
}

PROPERTY(a_damaged_file_is_read_or_refused_with_a_line, 300)
{
    AUTO_RULES rules = {0};
    rp_why why;
    size_t size;
    RP_AUTO char *text = draw_file(&size);
    for (int i = draw(3); i >= 0; i--) text[draw((int)size)] = "x-9{}\"\n,"[draw(8)];
    if (rp_rules_load(file_with(text, draw(2) ? size : (size_t)draw((int)size)), &rules, &why))
        ck_assert_ptr_nonnull(strstr(why.text, ", line "));
}

EXAMPLE(mistakes_are_named)
{
    static const char *const cases[][2] = {
        {"1\n2\n1\n4\n1\n0 99 0 0\n", "line 6: allreduce has no algorithm 99"},
        {"1\n2\n1\n4\n2\n0 1 0 0\n", "line 6: the file ends"},
        {"1\n2\n1\n4\n1\n0 1 0 0\n8 1 0 0\n", "line 7: this is past the last rule"},
        {"1\n2\n1\n4\n2\n0 1 0 0\n0 2 0 0\n", "line 7: line 6 is for size 0 already"},
        {"1\n2\n1\n4\n1\n4k 1 0 0\n", "line 6: expected a message size"},
        {"{\"collectives\": {\n\"bcst\": []}}", "line 2: no collective"},
        {"{\"collectives\": {\"bcast\": [{\"rules\": [\n\n{\"alg\": \"fast\"}]}]}}",
         "line 3: bcast has no algorithm fast"},
        {"{\"collectives\": {\"bcast\": [\n{\"rules\": [], \"size\": 1}]}}", "line 2: the key \"size\""},
        {"{\"collectives\": {\n\"bcast\": [}}", "line 2: this is not JSON"},
        {"{\"collectives\": {\"scan\": [{\"comm_rank_distribution\": \"single-node\", \"rules\": []}]}}",
         "would depend on where ranks live"},
    };
    for (size_t i = 0; i < RP_LENGTH(cases); i++) {
        AUTO_RULES rules = {0};
        rp_why why = {.text = ""};
        ck_assert_msg(rp_rules_parse(cases[i][0], &rules, &why) && strstr(why.text, cases[i][1]), "%zu: %s", i,
                      why.text);
    }
}
