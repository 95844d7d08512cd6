#include "util/params.h"

#include "util/memory.h"
#include "util/text.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

struct rp_params rp_params;

/* Each parser writes the field only if the text is good. Strings point into the text. */
static int parse_TEXT(const char *text, const char *choices, void *field, rp_why *why)
{
    (void)choices;
    if (strpbrk(text, "\r\n")) return rp_fail(why, "text on one line");
    *(const char **)field = text;
    return 0;
}

static int parse_CHOICE(const char *text, const char *choices, void *field, rp_why *why)
{
    if (rp_word_index(choices, text) < 0) return rp_fail(why, "one of %s", choices);
    *(const char **)field = text;
    return 0;
}

static int parse_ALGORITHM(const char *text, const char *choices, void *field, rp_why *why)
{
    int found = rp_algorithm_find(choices, text);
    if (found < 0) return rp_fail(why, "one of %s, or its number from 0", choices);
    *(rp_param_ALGORITHM *)field = found;
    return 0;
}

#define NUMERIC_PARSER(type, parses, expected)                                                                         \
    static int parse_##type(const char *text, const char *choices, void *field, rp_why *why)                           \
    {                                                                                                                  \
        rp_param_##type value;                                                                                         \
        (void)choices;                                                                                                 \
        if (!(parses)) return rp_fail(why, expected);                                                                  \
        *(rp_param_##type *)field = value;                                                                             \
        return 0;                                                                                                      \
    }

NUMERIC_PARSER(BOOLEAN, rp_parse_boolean(text, &value), "true or false")
NUMERIC_PARSER(INTEGER, rp_parse_integer(text, 0, INT32_MAX, &value), "a whole number")
NUMERIC_PARSER(SIZE, rp_parse_size(text, &value), "a size such as 4096, 64K or 2G")
NUMERIC_PARSER(COUNT, rp_parse_integer(text, 1, INT32_MAX, &value), "a whole number above 0")
NUMERIC_PARSER(PERIOD, rp_parse_duration(text, &value) && value >= 0.1 && value <= 86400, "a time from 0.1s to 1d")
NUMERIC_PARSER(DURATION, rp_parse_duration(text, &value), "a time such as 90, 30m or 1:30:00")

rp_param rp_param_table[] = {
#define RP_PARAM(name, type, initial, choices, other_names, help)                                                      \
    {#name, #type, initial, choices, other_names, help, parse_##type, &rp_params.name, NULL, RP_FROM_DEFAULT},
#include "util/params.def"
#undef RP_PARAM
    {0},
};

__attribute__((constructor)) static void set_defaults(void)
{
    rp_why why;
    for (rp_param *param = rp_param_table; param->name; param++)
        if (rp_param_set(param->name, param->initial, RP_FROM_DEFAULT, &why)) rp_die("%s", why.text);
}

rp_param *rp_param_find(const char *name)
{
    for (rp_param *param = rp_param_table; param->name; param++)
        if (!strcasecmp(param->name, name) || (*param->other_names && rp_word_index(param->other_names, name) >= 0))
            return param;
    return NULL;
}

int rp_param_set(const char *name, const char *value, rp_param_source source, rp_why *why)
{
    rp_param *param = rp_param_find(name);
    if (!param) return 0;
    char *text = rp_strdup(value);
    if (*param->choices) rp_lower(text);
    int64_t discarded;
    bool wins = source >= param->source;
    if (param->parse(text, param->choices, wins ? param->field : &discarded, why)) {
        free(text);
        return rp_fail(why, "the parameter %s is \"%s\", but must be %s", param->name, value, why->text);
    }
    free(wins ? param->text : text);
    if (wins) param->text = text, param->source = source;
    return 0;
}

/* Quotes keep a value as it is. Without them, a # after white space starts a comment. */
static char *value_of(char *text)
{
    char quote = text[strspn(text, " \t")];
    char *open = quote == '"' || quote == '\'' ? strchr(text, quote) : NULL,
         *close = open ? strrchr(text, quote) : NULL;
    if (open != close) return *close = '\0', open + 1;
    for (char *hash = text; (hash = strchr(hash, '#')); hash++)
        if (hash > text && isspace((unsigned char)hash[-1])) *hash = '\0';
    return rp_trim(text);
}

int rp_params_parse(char *text, const char *origin, rp_param_source source, rp_why *why)
{
    for (int number = 1; text; number++) {
        char *line = rp_trim(strsep(&text, "\n"));
        if (!*line || *line == '#') continue;
        char *name = rp_trim(strsep(&line, "="));
        if (!line || !*name || strpbrk(name, " \t"))
            return rp_fail(why, "%s, line %d: expected \"name = value\" or a # comment", origin, number);
        if (rp_param_set(name, value_of(line), source, why))
            return rp_fail(why, "%s, line %d: %s", origin, number, why->text);
    }
    return 0;
}

int rp_params_read_file(const char *path, rp_param_source source, rp_why *why)
{
    RP_AUTO char *text = rp_text_load(path, why);
    return text ? rp_params_parse(text, path, source, why) : -1;
}

static int read_if_present(const char *directory, const char *name, rp_param_source source, rp_why *why)
{
    if (!directory) return 0;
    RP_AUTO char *path = rp_format("%s/%s", directory, name);
    return access(path, F_OK) ? 0 : rp_params_read_file(path, source, why);
}

int rp_params_read_environment(rp_why *why)
{
    static const char prefix[] = "OMPI_MCA_";
    for (char **variable = environ; variable && *variable; variable++) {
        if (strncmp(*variable, prefix, sizeof prefix - 1) != 0) continue;
        RP_AUTO char *name = rp_strdup(*variable + sizeof prefix - 1);
        char *value = name;
        strsep(&value, "=");
        if (value && rp_param_set(name, value, RP_FROM_ENVIRONMENT, why))
            return rp_fail(why, "in the environment variable %s%s, %s", prefix, name, why->text);
    }
    return 0;
}

int rp_params_load(const char *sysconfdir, rp_why *why)
{
    if (rp_params_read_environment(why) ||
        read_if_present(sysconfdir, "openmpi-mca-params-override.conf", RP_FROM_OVERRIDE_FILE, why))
        return -1;
    if (!*rp_params.mca_base_param_files) {
        if (read_if_present(sysconfdir, "openmpi-mca-params.conf", RP_FROM_SYSTEM_FILE, why)) return -1;
        return read_if_present(getenv("HOME"), ".openmpi/mca-params.conf", RP_FROM_USER_FILE, why);
    }
    RP_AUTO char *paths = rp_strdup(rp_params.mca_base_param_files);
    for (char *comma; (comma = strrchr(paths, ',')); *comma = '\0')
        if (rp_params_read_file(comma + 1, RP_FROM_USER_FILE, why)) return -1;
    return rp_params_read_file(paths, RP_FROM_USER_FILE, why);
}

char *rp_params_dump(rp_param_source least)
{
    char *text = rp_strdup("");
    for (const rp_param *param = rp_param_table; param->name; param++) {
        if (param->source < least) continue;
        RP_AUTO char *before = text;
        text = rp_format("%s%s = \"%s\"\n", before, param->name, param->text);
    }
    return text;
}

const char *rp_param_source_name(rp_param_source source)
{
    static const char *const names[] = {"default",     "system file",  "user file",     "snapshot", "tune file",
                                        "environment", "command line", "override file", "program"};
    return names[source];
}
