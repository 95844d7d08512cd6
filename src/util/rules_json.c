/* The JSON format of rules. */
#include "util/rules.h"

#include "util/json.h"
#include "util/memory.h"
#include "util/text.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#define LINE "@"

/* json-c keeps no positions, so each object is given its line as a first member. */
static char *with_lines(const char *text)
{
    char *marked;
    size_t size;
    FILE *out = open_memstream(&marked, &size);
    if (!out) rp_die("out of memory");
    bool quoted = false;
    for (int line = 1; *text; line += *text++ == '\n') {
        putc_unlocked(*text, out);
        if (quoted && *text == '\\' && text[1]) putc_unlocked(*++text, out);
        else if (*text == '"') quoted = !quoted;
        else if (*text == '{' && !quoted) fprintf(out, "\"" LINE "\":%d,", line);
    }
    fclose(out);
    return marked;
}

static int line_at(const char *text, const char *place)
{
    int line = 1;
    while (place && text < place) line += *text++ == '\n';
    return line;
}

static int line_of(const rp_json *object) { return (int)rp_json_int(object, LINE); }

/* Whether it is an object with no keys but these. */
static int check_object(rp_json *object, const char *keys, int outer_line, rp_why *why)
{
    if (!json_object_is_type(object, json_type_object))
        return rp_fail(why, "line %d: expected an object with some of %s", outer_line, keys);
    json_object_object_foreach (object, key, value) {
        if (strcmp(key, LINE) != 0 && rp_word_index(keys, key) < 0)
            return rp_fail(why, "line %d: the key \"%.40s\" is not one of %s", line_of(object), key, keys);
        (void)value;
    }
    return 0;
}

static rp_json *member(rp_json *object, const char *name)
{
    json_object_object_foreach (object, key, value)
        if (!strcasecmp(key, name)) return value;
    return NULL;
}

/* Leaves *number as it is if the key is missing. */
static int read_number(rp_json *object, const char *key, int64_t most, int64_t *number, rp_why *why)
{
    const char *text = json_object_get_string(member(object, key));
    if (text && !strcasecmp(text, "inf")) return *number = most, 0;
    if (!text || rp_parse_integer(text, 0, most, number)) return 0;
    return rp_fail(why, "line %d: %s is %.40s, but must be a whole number or \"inf\"", line_of(object), key, text);
}

static int read_scope(rp_json *object, const char *least, const char *most, rp_scope *scope, rp_why *why)
{
    *scope = (rp_scope){0, INT64_MAX, line_of(object)};
    if (read_number(object, least, INT64_MAX, &scope->least, why) ||
        read_number(object, most, INT64_MAX, &scope->most, why))
        return -1;
    return scope->least > scope->most ? rp_fail(why, "line %d: %s is above %s", scope->line, least, most) : 0;
}

static int read_rule(rp_json *object, rp_collective collective, rp_rule_block *block, rp_why *why)
{
    rp_rule rule = {0};
    int64_t fan = 0, requests = 0;
    if (check_object(object, "alg,msg_size_min,msg_size_max,faninout,seg_size,reqs", block->scope.line, why) ||
        read_scope(object, "msg_size_min", "msg_size_max", &rule.scope, why) ||
        read_number(object, "faninout", INT32_MAX, &fan, why) ||
        read_number(object, "reqs", INT32_MAX, &requests, why) ||
        read_number(object, "seg_size", INT64_MAX, &rule.choice.segment, why))
        return -1;
    const char *algorithm = json_object_get_string(member(object, "alg"));
    if (!algorithm) return rp_fail(why, "line %d: the rule has no \"alg\"", rule.scope.line);
    rule.choice.fan = (int)fan;
    return rp_rule_add(block, collective, rule, algorithm, (int)requests, why);
}

static int read_block(rp_json *object, int outer_line, rp_collective collective, rp_rule_block *block, rp_why *why)
{
    if (check_object(object, "comm_size_min,comm_size_max,comm_rank_distribution,rules", outer_line, why) ||
        read_scope(object, "comm_size_min", "comm_size_max", &block->scope, why))
        return -1;
    const char *name = json_object_get_string(member(object, "comm_rank_distribution"));
    int spread = name ? rp_word_index("any,single-node,one-per-node", name) : RP_SPREAD_ANY, line = block->scope.line;
    if (spread < 0)
        return rp_fail(why, "line %d: comm_rank_distribution is not any, single-node or one-per-node", line);
    if (spread && (collective == RP_COLL_scan || collective == RP_COLL_exscan))
        return rp_fail(why, "line %d: a scan's result would depend on where ranks live; remove comm_rank_distribution",
                       line);
    block->spread = spread;
    rp_json *list = member(object, "rules");
    if (!json_object_is_type(list, json_type_array))
        return rp_fail(why, "line %d: the block has no array of \"rules\"", line);
    for (size_t i = 0; i < rp_json_length(list); i++) {
        if (read_rule(rp_json_at(list, i), collective, block, why)) return -1;
        json_object_array_put_idx(list, i, NULL); /* freeing it is far cheaper while it is in the cache */
    }
    return 0;
}

static int read_collective(const char *name, rp_json *blocks, int line, rp_rules *rules, rp_why *why)
{
    int id = 0;
    while (id < RP_COLLECTIVE_LIMIT && strcasecmp(name, rp_collective_name(id)) != 0) id++;
    if (id == RP_COLLECTIVE_LIMIT) return rp_fail(why, "line %d: no collective is called \"%.40s\"", line, name);
    if (!json_object_is_type(blocks, json_type_array))
        return rp_fail(why, "line %d: %s needs an array of blocks", line, name);
    for (size_t i = 0; i < rp_json_length(blocks); i++) {
        RP_APPEND(rules->blocks[id], rules->counts[id], (rp_rule_block){0});
        if (read_block(rp_json_at(blocks, i), line, id, &rules->blocks[id][rules->counts[id] - 1], why)) return -1;
    }
    return 0;
}

static rp_json *parse(const char *text, rp_why *why)
{
    RP_AUTO char *marked = with_lines(text);
    json_tokener *tokener = json_tokener_new();
    rp_json *top = json_tokener_parse_ex(tokener, marked, (int)strlen(marked) + 1);
    enum json_tokener_error error = json_tokener_get_error(tokener);
    const char *end = marked + RP_MIN(json_tokener_get_parse_end(tokener), strlen(marked));
    json_tokener_free(tokener);
    if (top && !*end) return top;
    rp_explain(why, "line %d: this is not JSON: %s", line_at(marked, end),
               top ? "text after the end" : json_tokener_error_desc(error));
    json_object_put(top);
    return NULL;
}

int rp_rules_parse_json(const char *text, rp_rules *rules, rp_why *why)
{
    RP_AUTO_JSON rp_json *top = parse(text, why);
    if (!top || check_object(top, "collectives,rule_file_version,module,$schema", 1, why)) return -1;
    rp_json *collectives = member(top, "collectives");
    if (!json_object_is_type(collectives, json_type_object))
        return rp_fail(why, "line %d: there is no object of \"collectives\"", line_of(top));
    json_object_object_foreach (collectives, name, blocks) {
        RP_AUTO char *quoted = rp_format("\"%s\"", name);
        if (strcmp(name, LINE) != 0 && read_collective(name, blocks, line_at(text, strstr(text, quoted)), rules, why))
            return -1;
    }
    return 0;
}
