#include "runtime/launcher/options.h"

#include "cr/shield.h"
#include "runtime/launcher/job.h"
#include "util/file.h"
#include "util/install.h"
#include "util/memory.h"
#include "util/params.h"
#include "util/rules.h"
#include "util/text.h"

#include <errno.h>
#include <fnmatch.h>
#include <getopt.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

struct rp_job rp_job = {.sequence = -1};

typedef struct {
    rp_command command;
    char **argv;
    int argc;
    rp_json *program;  /* the one being described */
    rp_json *wish;     /* its hosts */
    rp_json *exported; /* NAME=VALUE for every program */
} parser;

typedef int handler(parser *state, const char *value, rp_why *why);

static int number(const char *value, int least, int most, int *out, rp_why *why)
{
    int64_t parsed;
    if (!rp_parse_integer(value, least, most, &parsed))
        return rp_fail(why, "it must be a number from %d to %d", least, most);
    *out = (int)parsed;
    return 0;
}

static int set_number(rp_json *record, const char *key, const char *value, rp_why *why)
{
    int parsed;
    return number(value, 1, RP_RANK_LIMIT, &parsed, why) ? -1 : rp_json_set(record, key, parsed);
}

static int duration(const char *value, double *seconds, rp_why *why)
{
    if (rp_parse_duration(value, seconds) && *seconds >= 0.001 && *seconds <= INT32_MAX) return 0;
    return rp_fail(why, "it must be a time such as 90, 90s, 30m, 2h or 1:30:00");
}

static int set_parameter(parser *state, const char *name, const char *value, rp_param_source source, rp_why *why)
{
    if (!rp_param_find(name)) { /* it may be meant for a library in the program */
        RP_AUTO char *setting = rp_format("OMPI_MCA_%s=%s", name, value);
        rp_json_push(state->exported, setting);
    }
    return rp_param_set(name, value, source, why);
}

#define HANDLER(name)                                                                                                  \
    static int name(__attribute__((unused)) parser *state, __attribute__((unused)) const char *value,                  \
                    __attribute__((unused)) rp_why *why)

HANDLER(on_nothing) { return 0; }
HANDLER(on_count) { return set_number(state->program, "count", value, why); }
HANDLER(on_per_node) { return set_number(rp_job.options, "per_node", value, why); }
HANDLER(on_keep) { return set_number(rp_job.options, "keep", value, why); }
HANDLER(on_sequence)
{
    int result = number(value, -1, INT32_MAX, &rp_job.sequence, why);
    rp_job.sequence_is_named = rp_job.sequence >= 0;
    return result;
}
HANDLER(on_info) { return rp_job.info = true, 0; }
HANDLER(on_verify) { return rp_job.verify = true, 0; }
HANDLER(on_json) { return rp_job.json = true, 0; }
HANDLER(on_timeout) { return duration(value, &rp_job.timeout, why); }
HANDLER(on_tag_output) { return rp_json_set(rp_job.options, "tag_output", true); }
HANDLER(on_hwthreads) { return rp_json_set(rp_job.options, "hwthreads", true); }
HANDLER(on_report_bindings) { return rp_job.report_bindings = true, 0; }
HANDLER(on_display_map) { return rp_job.display_map = true, 0; }
HANDLER(on_checkpoint) { return rp_job.checkpointable = true, 0; }
HANDLER(on_resume) { return rp_job.resume = true, 0; }
HANDLER(on_requeue) { return rp_job.requeue = rp_job.checkpointable = true, 0; }
HANDLER(on_deadline) { return rp_job.checkpointable = true, duration(value, &rp_job.deadline, why); }
HANDLER(on_hostfile)
{
    return *value ? rp_json_set(state->wish, "hostfile", value) : rp_fail(why, "it must name a file");
}
HANDLER(on_oversubscribe) { return rp_param_set("rmaps_base_oversubscribe", "true", RP_FROM_COMMAND_LINE, why); }

HANDLER(on_host)
{
    const char *earlier = rp_json_text(state->wish, "host");
    RP_AUTO char *list = rp_format("%s%s%s", earlier, *earlier ? "," : "", value);
    return *value ? rp_json_set(state->wish, "host", list) : rp_fail(why, "it must name a host");
}

HANDLER(on_directory)
{
    RP_AUTO char *path = rp_absolute_path(value);
    return rp_json_set(state->program, "directory", path);
}

HANDLER(on_export)
{
    const char *current = getenv(value);
    if (!*value || *value == '=') return rp_fail(why, "it must be NAME or NAME=VALUE");
    if (!strchr(value, '=') && !current) return rp_say("-x %s: there is no such variable to pass on", value), 0;
    RP_AUTO char *setting = strchr(value, '=') ? rp_strdup(value) : rp_format("%s=%s", value, current);
    /* What comes before the first program is for all of them. */
    return rp_json_push(
        rp_json_length(rp_job.programs) ? rp_json_field(state->program, "environment") : state->exported, setting);
}

HANDLER(on_parameter)
{
    if (optind == state->argc) return rp_fail(why, "it needs a name and a value");
    return set_parameter(state, value, state->argv[optind++], RP_FROM_COMMAND_LINE, why);
}

/* Lines of "name = value", "--mca name value" and "-x NAME[=VALUE]". */
static int read_tune_file(parser *state, const char *path, rp_why *why)
{
    RP_AUTO char *text = rp_text_load(path, why);
    int line_number = 1;
    for (char *line = text; line && *line; line_number++) {
        size_t length = strcspn(line, "\n");
        RP_AUTO char *copy = rp_format("%.*s", (int)length, line);
        char *rest = NULL, *flag = strtok_r(copy, " \t", &rest);
        if (flag && *flag == '-') memset(line, ' ', length);
        for (; flag && *flag == '-'; flag = strtok_r(NULL, " \t", &rest)) {
            bool is_export = !strcmp(flag, "-x"), is_parameter = !strcmp(flag + strspn(flag, "-"), "mca");
            char *name = strtok_r(NULL, " \t", &rest), *value = is_parameter ? strtok_r(NULL, " \t", &rest) : NULL;
            rp_explain(why, "expected \"--mca NAME VALUE\" or \"-x NAME\"");
            if (is_export && name ? on_export(state, name, why)
                                  : !value || set_parameter(state, name, value, RP_FROM_TUNE_FILE, why))
                return rp_fail(why, "%s, line %d: %s", path, line_number, why->text);
        }
        line += length + (line[length] == '\n');
    }
    return text ? rp_params_parse(text, path, RP_FROM_TUNE_FILE, why) : -1;
}

HANDLER(on_tune)
{
    RP_AUTO char *list = rp_strdup(value);
    for (char *rest = list; rest;) {
        const char *path = strsep(&rest, ",:");
        if (!strcmp(path, "ft-enable-cr")) rp_job.checkpointable = true;
        else if (read_tune_file(state, path, why)) return -1;
    }
    return 0;
}

HANDLER(on_bind)
{
    RP_AUTO char *object = rp_format("%.*s", (int)strcspn(value, ":"), value); /* overloading is always allowed */
    return rp_param_set("hwloc_base_binding_policy", object, RP_FROM_COMMAND_LINE, why);
}

/* [ppr:N:]OBJECT[:PE=N][:OVERSUBSCRIBE][:DEVICE=NAME] */
HANDLER(on_map)
{
    static const char objects[] = "slot,node,hwthread,core,l1cache,l2cache,l3cache,numa,socket,package,dist";
    RP_AUTO char *copy = rp_lower(rp_strdup(value));
    char *rest = copy, *object = strsep(&rest, ":");
    if (!strcmp(object, "ppr") && rest) {
        if (on_per_node(state, strsep(&rest, ":"), why)) return -1;
        if (!rest || strcmp(strsep(&rest, ":"), "node") != 0)
            return rp_fail(why, "ranks can be counted per node only, as in ppr:2:node");
    } else if (*object) {
        int index = rp_word_index(objects, object);
        if (index < 0) return rp_fail(why, "it must be ppr:N:node or one of %s", objects);
        rp_json_set(rp_job.options, "by_node", index == 1);
        rp_json_set(rp_job.options, "spread", index > 1 ? object : "");
    }
    while (rest) {
        const char *modifier = strsep(&rest, ":,");
        if (!strncmp(modifier, "pe=", 3)         ? set_number(rp_job.options, "width", modifier + 3, why)
            : !strncmp(modifier, "device=", 7)   ? rp_json_set(rp_job.options, "device", modifier + 7)
            : !strcmp(modifier, "oversubscribe") ? on_oversubscribe(state, NULL, why)
            : !strcmp(modifier, "hwtcpus")
                ? on_hwthreads(state, NULL, why)
                : rp_fail(why, "\"%s\" is not PE=N, DEVICE=NAME, OVERSUBSCRIBE or HWTCPUS", modifier))
            return -1;
    }
    return 0;
}

HANDLER(on_store)
{
    if (!*value) return rp_fail(why, "it must name a directory");
    rp_job.store = rp_absolute_path(value);
    return on_checkpoint(state, value, why);
}

HANDLER(on_interval)
{
    double seconds = -0.001;
    if (strcasecmp(value, "auto") != 0 && duration(value, &seconds, why)) return rp_fail(why, "%s, or auto", why->text);
    rp_json_set(rp_job.options, "interval_ms", (int64_t)(seconds * 1000));
    return on_checkpoint(state, value, why);
}

HANDLER(on_recover)
{
    int times;
    if (number(value, 0, INT32_MAX, &times, why)) return -1;
    rp_json_set(rp_job.options, "recover", times);
    return times ? on_checkpoint(state, value, why) : 0;
}

HANDLER(on_signal)
{
    const char *name = value + (strncasecmp(value, "SIG", 3) ? 0 : 3);
    int chosen = 0;
    for (int each = 1; each < NSIG; each++)
        if (sigabbrev_np(each) && !strcasecmp(sigabbrev_np(each), name)) chosen = each;
    const int taken[] = {SIGKILL, SIGSTOP, SIGCONT, SIGCHLD, SIGPIPE, SIGSEGV,
                         SIGBUS,  SIGILL,  SIGFPE,  SIGTRAP, SIGABRT, SIGSYS};
    bool usable = chosen || (!number(value, 1, RP_STAND_IN_FOR_OTHER - 1, &chosen, why) &&
                             (chosen <= SIGSYS || chosen >= SIGRTMIN));
    for (size_t i = 0; i < RP_LENGTH(taken); i++) usable &= chosen != taken[i];
    if (!usable) return rp_fail(why, "it must be a signal that every process can catch and do without, such as USR1");
    rp_json_set(rp_job.options, "signal", chosen == SIGTERM ? 0 : chosen);
    return on_checkpoint(state, value, why);
}

HANDLER(on_version)
{
    printf("%s (Reprise) " PACKAGE_VERSION "\n", program_invocation_short_name);
    exit(0);
}

static handler on_help;

enum { BOTH = RP_MPIRUN | RP_RESTART };

static const struct {
    int commands;
    const char *names, *argument;
    handler *handle;
    const char *help;
} options[] = {
    {RP_MPIRUN, "n,np,c", "N", on_count, "the number of ranks (default: one for each slot)"},
    {BOTH, "host,H", "LIST", on_host, "the hosts, as in a,b:4"},
    {BOTH, "hostfile,machinefile,default-hostfile", "FILE", on_hostfile, "the hosts, one on each line"},
    {BOTH, "npernode,N,ppn", "N", on_per_node, "that many ranks on each host"},
    {BOTH, "oversubscribe", NULL, on_oversubscribe, "allow more ranks than the hosts have slots"},
    {BOTH, "map-by", "OBJECT", on_map,
     "deal ranks out by slot, node, core, numa, socket, dist, ...; add :PE=N for N cores each"},
    {BOTH, "bind-to", "OBJECT", on_bind, "bind each rank to a hwthread, core, numa, socket, ... or none"},
    {BOTH, "use-hwthread-cpus", NULL, on_hwthreads, "count hardware threads as cores"},
    {BOTH, "display-map", NULL, on_display_map, "show which ranks go to which host"},
    {BOTH, "report-bindings", NULL, on_report_bindings, "show which processors each rank gets"},
    {RP_MPIRUN, "x", "NAME[=VALUE]", on_export, "pass an environment variable to the ranks"},
    {RP_MPIRUN, "wdir,wd", "DIR", on_directory, "the ranks' working directory"},
    {BOTH, "tag-output", NULL, on_tag_output, "start each line of output with its rank"},
    {BOTH, "timeout", "TIME", on_timeout, "end the job after TIME (default: MPIEXEC_TIMEOUT)"},
    {BOTH, "mca,gmca,omca,prtemca,pmixmca", "NAME VALUE", on_parameter, "set a parameter; ompi_info lists them"},
    {BOTH, "tune,am", "FILES", on_tune, "read parameters from files; ft-enable-cr means --checkpoint"},
    {RP_MPIRUN, "checkpoint", NULL, on_checkpoint, "let the job be checkpointed"},
    {BOTH, "checkpoint-dir", "DIR", on_store, "put new snapshots in DIR"},
    {BOTH, "checkpoint-interval", "TIME", on_interval, "checkpoint every TIME: 90, 30m, 2h, 1:30:00 or auto"},
    {BOTH, "checkpoint-keep", "N", on_keep, "keep only the newest N snapshots"},
    {BOTH, "checkpoint-signal", "SIGNAL", on_signal, "checkpoint and stop on SIGNAL, as on SIGTERM"},
    {RP_MPIRUN, "resume", NULL, on_resume, "go on from the newest snapshot in --checkpoint-dir, if there is one"},
    {BOTH, "deadline", "TIME", on_deadline, "checkpoint and be gone TIME after the start (default: Slurm's limit)"},
    {BOTH, "requeue", NULL, on_requeue, "after stopping at a checkpoint, put the batch job back in its queue"},
    {BOTH, "recover", "N", on_recover, "after a failure, go back to the newest snapshot, at most N times"},
    {RP_RESTART, "seq,s", "N", on_sequence, "the snapshot to restart (default: the newest)"},
    {RP_RESTART, "info,i", NULL, on_info, "describe the snapshots, and do not restart"},
    {RP_RESTART, "verify", NULL, on_verify, "read and check all of them, and do not restart"},
    {RP_RESTART, "json", NULL, on_json, "describe them as JSON"},
    {BOTH, "allow-run-as-root", NULL, on_nothing, "accepted, and not needed"},
    {BOTH, "quiet,q,verbose,v", NULL, on_nothing, "accepted, and ignored"},
    {BOTH, "version,V", NULL, on_version, "show the version"},
    {BOTH, "help,h", NULL, on_help, "show this text"},
};

HANDLER(on_help)
{
    printf("Usage: %s [OPTION]... %s\n\nOptions take one dash or two.\n", program_invocation_short_name,
           state->command == RP_MPIRUN ? "PROGRAM [ARGUMENT]... [: [OPTION]... PROGRAM [ARGUMENT]...]..."
                                       : "REFERENCE");
    for (size_t i = 0; i < RP_LENGTH(options); i++) {
        int length = (int)strcspn(options[i].names, ",");
        RP_AUTO char *usage = rp_format("%s%.*s %s", length > 1 ? "--" : "-", length, options[i].names,
                                        options[i].argument ? options[i].argument : "");
        if (options[i].commands & state->command) printf("  %-28s %s\n", usage, options[i].help);
    }
    exit(0);
}

enum { FIRST_OPTION = 256 };

static struct option *long_options(rp_command command)
{
    struct option *table = NULL;
    size_t count = 0;
    for (size_t i = 0; i < RP_LENGTH(options); i++)
        for (char *rest = options[i].commands & command ? rp_strdup(options[i].names) : NULL; rest;)
            RP_APPEND(table, count,
                      (struct option){strsep(&rest, ","), options[i].argument != NULL, NULL, FIRST_OPTION + (int)i});
    RP_APPEND(table, count, (struct option){0});
    return table;
}

/* Stops at the first word that is no option. */
static int parse_options(parser *state, const struct option *table, rp_why *why)
{
    for (int found; (found = getopt_long_only(state->argc, state->argv, "+:", table, NULL)) != -1;) {
        const char *word = state->argv[optind - 1];
        if (found < FIRST_OPTION)
            return rp_fail(
                why, found == ':' ? "%s needs a value; see --help" : "%s is not an option of this command; see --help",
                word);
        const char *names = options[found - FIRST_OPTION].names, *value = optarg;
        int length = (int)strcspn(names, ",");
        if (options[found - FIRST_OPTION].handle(state, value, why))
            return rp_fail(why, "%s%.*s %s: %s", length > 1 ? "--" : "-", length, names, value, why->text);
    }
    return 0;
}

static int parse_program(parser *state, const struct option *table, rp_why *why)
{
    RP_AUTO char *here = getcwd(NULL, 0);
    rp_json *argv = json_object_new_array();
    state->program = json_object_new_object();
    rp_json_push(rp_job.wishes, state->wish = json_object_new_object());
    rp_json_set(state->program, "directory", here ? here : "/");
    rp_json_set(state->program, "environment", json_object_new_array());
    rp_json_set(state->program, "argv", argv);
    if (parse_options(state, table, why)) return -1;
    for (; optind < state->argc && strcmp(state->argv[optind], ":") != 0; optind++)
        rp_json_push(argv, state->argv[optind]);
    rp_json_push(rp_job.programs, state->program);
    return rp_json_length(argv) ? 0 : rp_fail(why, "no program was given; see --help");
}

/* Ranks learn their parameters from the environment. A program's own -x comes last, and wins. */
static void export_to_programs(parser *state)
{
    for (const rp_param *param = rp_param_table; param->name; param++) {
        RP_AUTO char *setting = rp_format("OMPI_MCA_%s=%s", param->name, param->text);
        if (param->source != RP_FROM_DEFAULT) rp_json_push(state->exported, setting);
    }
    RP_JSON_EACH (program, rp_job.programs) {
        rp_json *all = json_object_new_array();
        RP_JSON_EACH (setting, state->exported) rp_json_push(all, json_object_get(setting));
        RP_JSON_EACH (setting, rp_json_field(program, "environment")) rp_json_push(all, json_object_get(setting));
        rp_json_set(program, "environment", all);
    }
}

/* Each rank reads the rules for itself, wherever it works. */
static int check_tuning(rp_why *why)
{
    for (const rp_param *param = rp_param_table; param->name && !rp_params.coll_tuned_use_dynamic_rules; param++)
        if (!fnmatch("coll_tuned_*@(algorithm|filename)", param->name, FNM_EXTMATCH) &&
            strcmp(param->text, param->initial) != 0)
            rp_say("%s has no effect without coll_tuned_use_dynamic_rules = 1", param->name);
    if (!rp_params.coll_tuned_use_dynamic_rules || !*rp_params.coll_tuned_dynamic_rules_filename) return 0;
    __attribute__((cleanup(rp_rules_free))) rp_rules rules = {0};
    RP_AUTO char *path = rp_absolute_path(rp_params.coll_tuned_dynamic_rules_filename);
    return rp_rules_load(rp_params.coll_tuned_dynamic_rules_filename, &rules, why) ||
                   rp_param_set("coll_tuned_dynamic_rules_filename", path, RP_FROM_OVERRIDE_FILE, why)
               ? -1
               : 0;
}

int rp_options_parse(rp_command command, int argc, char **argv, rp_why *why)
{
    RP_AUTO struct option *table = long_options(command);
    RP_AUTO_JSON rp_json *exported = json_object_new_array();
    parser state = {.command = command, .argv = argv, .argc = argc, .exported = exported};
    rp_job.programs = json_object_new_array();
    rp_job.options = json_object_new_object();
    rp_job.wishes = json_object_new_array();
    const char *timeout = getenv("MPIEXEC_TIMEOUT");
    if (timeout && *timeout && duration(timeout, &rp_job.timeout, why))
        return rp_fail(why, "MPIEXEC_TIMEOUT: %s", why->text);
    if (command == RP_MPIRUN) {
        do {
            if (parse_program(&state, table, why)) return -1;
        } while (optind++ < argc);
        if (rp_job.resume && !rp_job.store)
            return rp_fail(why, "--resume needs --checkpoint-dir, to know where to look");
    } else {
        rp_json_push(rp_job.wishes, state.wish = json_object_new_object());
        if (parse_options(&state, table, why)) return -1;
        if (optind == argc) return rp_fail(why, "no snapshot reference was given; see --help");
        rp_job.origin = rp_strdup(argv[optind++]);
        if (parse_options(&state, table, why)) return -1;
        if (optind < argc) return rp_fail(why, "give one snapshot reference, not also \"%s\"", argv[optind]);
    }
    if (rp_params_load(rp_install_path(RP_SYSCONFDIR), why)) return -1;
    if (command == RP_MPIRUN && check_tuning(why)) return -1;
    export_to_programs(&state);
    return 0;
}
