#include "runtime/launcher/hostlist.h"

#include "runtime/launcher/job.h"
#include "util/memory.h"
#include "util/text.h"

#include <string.h>

enum { NAME_LIMIT = 255 };

void rp_hostlist_clear(rp_hostlist *list)
{
    for (int i = 0; i < list->count; i++) free(list->hosts[i].name), free(list->hosts[i].user);
    free(list->hosts);
    json_object_put(list->index);
    *list = (rp_hostlist){0};
}

static rp_listed_host *look_up(const rp_hostlist *list, const char *name)
{
    RP_AUTO char *key = rp_lower(rp_strdup(name));
    return rp_json_field(list->index, key) ? &list->hosts[rp_json_int(list->index, key)] : NULL;
}

/* A name becomes an argument of the remote shell, and must not pass for an option or mean anything to a shell. */
static int check_name(const char *name, const char *kind, rp_why *why)
{
    if (*name && *name != '-' && strlen(name) <= NAME_LIMIT && !name[strspn(name, RP_ALPHANUMERICS "._-:%")]) return 0;
    return rp_fail(why, "\"%.300s\" cannot be the name of a %s", name, kind);
}

rp_listed_host *rp_hostlist_enter(rp_hostlist *list, const char *name, rp_why *why)
{
    rp_listed_host *found = look_up(list, name);
    if (found || check_name(name, "host", why)) return found;
    if (list->count == RP_HOST_LIMIT) return rp_explain(why, "a job can have at most %d hosts", RP_HOST_LIMIT), NULL;
    RP_AUTO char *key = rp_lower(rp_strdup(name));
    if (!list->index) list->index = json_object_new_object();
    rp_json_set(list->index, key, list->count);
    RP_APPEND(list->hosts, list->count, (rp_listed_host){.name = rp_strdup(name)});
    return &list->hosts[list->count - 1];
}

static int number(const char *key, const char *text, int most, int *value, rp_why *why)
{
    int64_t parsed;
    if (!rp_parse_integer(text, 1, most, &parsed))
        return rp_fail(why, "%s must be a number from 1 to %d, and not \"%s\"", key, most, text);
    return *value = (int)parsed, 0;
}

static int set_user(rp_listed_host *host, const char *user, rp_why *why)
{
    if (check_name(user, "user", why)) return -1;
    free(host->user);
    return host->user = rp_strdup(user), 0;
}

/* [^][USER@]HOST, or +nN */
static rp_listed_host *mention(rp_hostlist *list, char *word, const rp_hostlist *within, rp_why *why)
{
    bool excluded = *word == '^';
    char *user = word + excluded, *at = strrchr(user, '@');
    const char *name = at ? at + 1 : user;
    int64_t place;
    if (*name == '+') {
        if ((name[1] | ' ') != 'n' || !rp_parse_integer(name + 2, 0, within->count - 1, &place))
            return rp_explain(why, "%s is not one of the %d hosts of the allocation", name, within->count), NULL;
        name = within->hosts[place].name;
    }
    rp_listed_host *host = rp_hostlist_enter(list, name, why);
    if (!host || (at && (*at = '\0', set_user(host, user, why)))) return NULL;
    host->excluded |= excluded;
    return host;
}

static bool asks_for_empty_hosts(const char *word) { return *word == '+' && (word[1] | ' ') == 'e'; }

/* +e or +e:N: hosts that have not been mentioned yet. */
static int add_empty_hosts(rp_hostlist *list, const char *word, const rp_hostlist *within, rp_why *why)
{
    int wanted = 0, added = 0;
    if (word[2] && number("what follows +e:", word + 2 + (word[2] == ':'), RP_HOST_LIMIT, &wanted, why)) return -1;
    for (int i = 0; i < within->count && (!wanted || added < wanted); i++)
        if (!look_up(list, within->hosts[i].name)) added += rp_hostlist_enter(list, within->hosts[i].name, why) != NULL;
    return added < RP_MAX(wanted, 1) ? rp_fail(why, "%s: the allocation has only %d unused hosts", word, added) : 0;
}

static int add_slots(rp_listed_host *host, int slots, rp_why *why)
{
    if ((host->slots += slots) <= RP_HOST_RANK_LIMIT) return 0;
    return rp_fail(why, "%s can have at most %d slots", host->name, RP_HOST_RANK_LIMIT);
}

/* HOST, HOST:SLOTS or HOST:*. An IPv6 address takes brackets if slots follow. */
static int parse_item(rp_hostlist *list, char *word, const rp_hostlist *within, rp_why *why)
{
    if (asks_for_empty_hosts(word)) return add_empty_hosts(list, word, within, why);
    char *colon = strrchr(word, ':'), *close = *word == '[' ? strchr(word, ']') : NULL;
    if (close ? colon != close + 1 : colon != strchr(word, ':')) colon = NULL;
    if (close && (colon || !close[1])) *close = '\0', word++;
    if (colon) *colon = '\0';
    int slots = 1;
    rp_listed_host *host = mention(list, word, within, why);
    if (!host) return -1;
    if (colon && rp_word_index("*,auto", colon + 1) >= 0) return 0;
    if (colon && number("the slots", colon + 1, RP_HOST_RANK_LIMIT, &slots, why)) return -1;
    host->stated |= colon != NULL;
    return add_slots(host, slots, why);
}

int rp_hostlist_parse_option(rp_hostlist *list, const char *text, const rp_hostlist *within, rp_why *why)
{
    RP_AUTO char *copy = rp_strdup(text);
    for (char *rest = copy, *word; (word = strtok_r(rest, ", \t\r\n", &rest));)
        if (parse_item(list, word, within, why)) return -1;
    return list->count ? 0 : rp_fail(why, "it names no host");
}

static int set_slots(rp_listed_host *host, const char *value, rp_why *why)
{
    if (host->stated) return rp_fail(why, "the slots of %s are given twice", host->name);
    host->stated = true;
    return number("slots", value, RP_HOST_RANK_LIMIT, &host->slots, why);
}

static int set_field(rp_listed_host *host, char *key, const char *value, rp_why *why)
{
    for (char *dash; (dash = strchr(key, '-'));) *dash = '_';
    if (!value) return rp_fail(why, "expected NAME=VALUE after the host, such as slots=4, and not \"%s\"", key);
    if (rp_word_index("slots,cpu,count", key) >= 0) return set_slots(host, value, why);
    if (rp_word_index("max_slots,slots_max,max_cpu,cpu_max,max_count,count_max", key) >= 0)
        return number(key, value, RP_RANK_LIMIT, &host->max_slots, why);
    if (rp_word_index("username,user_name", key) >= 0) return set_user(host, value, why);
    if (rp_word_index("port", key) >= 0) return number(key, value, UINT16_MAX, &host->port, why);
    if (rp_word_index("boards,sockets,cores,sockets_per_board,cores_per_socket", key) >= 0) return 0; /* hwloc knows */
    return rp_fail(why, "\"%s\" is not slots, max_slots, username or port", key);
}

static void close_up_around_equals(char *line)
{
    char *out = line;
    for (const char *in = line; *in; in++) {
        size_t gap = strspn(in, " \t");
        if (gap && (in[gap] == '=' || (out > line && out[-1] == '='))) in += gap - 1;
        else if (gap) *out++ = ' ', in += gap - 1;
        else *out++ = *in;
    }
    *out = '\0';
}

static int parse_line(rp_hostlist *list, char *line, const rp_hostlist *within, rp_why *why)
{
    close_up_around_equals(line);
    char *word = strtok_r(line, " ", &line);
    if (!word || asks_for_empty_hosts(word)) return word ? add_empty_hosts(list, word, within, why) : 0;
    char *colon = strchr(word, ':') == strrchr(word, ':') ? strchr(word, ':') : NULL; /* as MPICH's hostfiles have it */
    if (colon) *colon = '\0';
    int before = list->count;
    rp_listed_host *host = mention(list, word, within, why);
    if (!host) return -1;
    bool repeated = list->count == before, stated = host->stated;
    if (colon && set_slots(host, colon + 1, why)) return -1;
    for (char *value; (value = strtok_r(NULL, " ", &line));) {
        char *key = strsep(&value, "=");
        if (set_field(host, key, value, why)) return -1;
    }
    if (repeated && stated == host->stated && add_slots(host, host->slots ? 1 : 2, why)) return -1;
    if (!host->max_slots || host->max_slots >= host->slots) return 0;
    return rp_fail(why, "%s has more slots than its max_slots", host->name);
}

/* Blanks them out, and keeps the line ends. */
static int remove_comments(char *text, rp_why *why)
{
    for (char *at = text; (at = strpbrk(at, "#/"));) {
        bool block = *at == '/' && at[1] == '*';
        char *end = block ? strstr(at + 2, "*/") : *at == '#' || at[1] == '/' ? strchrnul(at, '\n') : at;
        if (!end) return rp_fail(why, "a comment that starts with /* never ends");
        if (end == at) at++;
        for (end += block ? 2 : 0; at < end; at++) *at = *at == '\n' ? '\n' : ' ';
    }
    return 0;
}

int rp_hostlist_read_file(rp_hostlist *list, const char *path, const rp_hostlist *within, rp_why *why)
{
    RP_AUTO char *text = rp_text_load(path, why);
    if (!text) return -1;
    if (remove_comments(text, why)) return rp_fail(why, "%s: %s", path, why->text);
    char *rest = text;
    for (int line = 1; rest; line++)
        if (parse_line(list, strsep(&rest, "\n"), within, why))
            return rp_fail(why, "%s, line %d: %s", path, line, why->text);
    return list->count ? 0 : rp_fail(why, "%s names no host", path);
}

/* A long name also stands for a short one of the allocation. */
static const rp_listed_host *find_loosely(const rp_hostlist *list, const char *name)
{
    RP_AUTO char *brief = rp_format("%.*s", (int)strcspn(name, "."), name);
    return look_up(list, name) ? look_up(list, name) : look_up(list, brief);
}

/* `bound` has the name and the defaults. */
static void keep(rp_hostlist *kept, const rp_listed_host *wish, const rp_listed_host *bound)
{
    rp_why why;
    rp_listed_host *host = rp_hostlist_enter(kept, bound->name, &why);
    const char *user = wish->user ? wish->user : bound->user;
    bool lowered = wish->slots && (wish->stated || wish->slots > 1) && (!bound->slots || wish->slots < bound->slots);
    free(host->user);
    *host = (rp_listed_host){host->name,
                             user ? rp_strdup(user) : NULL,
                             wish->port ? wish->port : bound->port,
                             lowered ? wish->slots : bound->slots,
                             wish->max_slots ? wish->max_slots : bound->max_slots,
                             wish->stated || bound->stated,
                             false};
}

int rp_hostlist_narrow(rp_hostlist *list, const rp_hostlist *within, const char *what, rp_why *why)
{
    RP_AUTO_HOSTLIST rp_hostlist given = *list;
    *list = (rp_hostlist){0};
    for (int i = 0; i < given.count; i++) {
        const rp_listed_host *wish = &given.hosts[i];
        if (wish->excluded) continue;
        const rp_listed_host *bound = within->count ? find_loosely(within, wish->name) : wish;
        if (!bound) return rp_fail(why, "the host %s is not in %s", wish->name, what);
        keep(list, wish, bound);
    }
    for (int i = 0, all = !list->count; all && i < within->count; i++) {
        rp_listed_host host = within->hosts[i];
        if (!look_up(&given, host.name)) keep(list, &host, &host);
    }
    return list->count || !given.count ? 0 : rp_fail(why, "every host is excluded");
}
