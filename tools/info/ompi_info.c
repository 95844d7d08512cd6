/* ompi_info: describes this installation and its parameters. */
#include "transport/fabric.h"
#include "util/install.h"
#include "util/memory.h"
#include "util/params.h"

#include <ctype.h>
#include <getopt.h>
#include <stdio.h>
#include <string.h>

static const char usage[] =
    "Usage: ompi_info [OPTION]...\n\n"
    "Describes this installation of Reprise, and its parameters with their current values.\n"
    "  --param FRAMEWORK COMPONENT  only the parameters whose names start so; either may be \"all\"\n"
    "  --parsable                   one fact on each line, with fields separated by colons\n"
    "  --markdown                   the parameters and their defaults as a table\n"
    "  --mca NAME VALUE             set a parameter first\n"
    "  --version\n";

typedef enum { PLAIN, PARSABLE, MARKDOWN } style;

static void fact(style how, const char *key, const char *value)
{
    printf(how == PARSABLE ? "%s:%s\n" : "%20s: %s\n", key, value);
}

static style device_style;
static void show_device(const char *text) { fact(device_style, "device", text); }

static void describe_installation(style how)
{
    device_style = how;
    fact(how, "package", PACKAGE_STRING);
    fact(how, "bindir", rp_install_path(RP_BINDIR));
    fact(how, "libdir", rp_install_path(RP_LIBDIR));
    fact(how, "sysconfdir", rp_install_path(RP_SYSCONFDIR));
    fact(how, "face", "libmpi_abi.so.1 (MPI 5.0 standard ABI)");
    fact(how, "face", "libmpi.so.40 (Open MPI 4 and 5)");
    fact(how, "face", "libmpi.so.12 (MPICH 4 and 5)");
#if HAVE_VALGRIND_MEMCHECK_H
    fact(how, "memchecker", "yes");
#else
    fact(how, "memchecker", "no");
#endif
    fact(how, "checkpoints", "through CRIU");
    for (const rp_transport *const *transport = rp_transports; *transport; transport++) {
        RP_AUTO char *text = rp_format("%s (%s)", (*transport)->names, (*transport)->help);
        fact(how, "transport", text);
        if ((*transport)->describe) (*transport)->describe(show_device);
    }
}

static void describe_parameter(style how, const rp_param *param)
{
    RP_AUTO char *type = rp_strdup(*param->choices ? param->choices : param->type);
    for (char *letter = type; *letter; letter++)
        *letter = (char)(*letter == ',' ? ' ' : tolower((unsigned char)*letter));
    const char *also = *param->other_names ? " Also named " : "", *stop = *also ? "." : "";
    if (how == MARKDOWN) {
        printf("| `%s` | %s | %s | %s%s%s%s |\n", param->name, type, param->initial, param->help, also,
               param->other_names, stop);
    } else if (how == PARSABLE) {
        const char *fields[][2] = {{"value", param->text},
                                   {"source", rp_param_source_name(param->source)},
                                   {"type", type},
                                   {"default", param->initial},
                                   {"help", param->help}};
        for (size_t i = 0; i < RP_LENGTH(fields); i++)
            printf("param:%s:%s:%s\n", param->name, fields[i][0], fields[i][1]);
    } else {
        printf("\n%s = \"%s\" (%s; from: %s)\n    %s%s%s%s\n", param->name, param->text, type,
               rp_param_source_name(param->source), param->help, also, param->other_names, stop);
    }
}

static const char *second_value(int argc, char **argv)
{
    if (optind == argc) rp_die("%s needs two values; see --help", argv[optind - 2]);
    return argv[optind++];
}

static char *name_prefix(const char *framework, const char *component)
{
    if (!strcmp(framework, "all")) return rp_strdup("");
    return strcmp(component, "all") != 0 ? rp_format("%s_%s", framework, component) : rp_strdup(framework);
}

int main(int argc, char **argv)
{
    static const struct option options[] = {{"param", 1, NULL, 'p'},     {"parsable", 0, NULL, 'P'},
                                            {"parseable", 0, NULL, 'P'}, {"markdown", 0, NULL, 'M'},
                                            {"mca", 1, NULL, 'm'},       {"all", 0, NULL, 'a'},
                                            {"level", 1, NULL, 'a'},     {"version", 0, NULL, 'V'},
                                            {"help", 0, NULL, 'h'},      {0}};
    style how = PLAIN;
    RP_AUTO char *prefix = NULL;
    rp_why why;
    for (int option; (option = getopt_long_only(argc, argv, "+aVh", options, NULL)) != -1;) {
        switch (option) {
        case 'p': free(prefix), prefix = name_prefix(optarg, second_value(argc, argv)); break;
        case 'P': how = PARSABLE; break;
        case 'M': how = MARKDOWN; break;
        case 'a': break; /* everything is always shown */
        case 'm':
            if (rp_param_set(optarg, second_value(argc, argv), RP_FROM_COMMAND_LINE, &why)) rp_die("%s", why.text);
            break;
        case 'V': return puts(PACKAGE_STRING) < 0;
        case 'h': return fputs(usage, stdout) < 0;
        default: rp_die("see --help");
        }
    }
    if (optind < argc) rp_die("\"%s\" is not an option; see --help", argv[optind]);
    if (rp_params_load(rp_install_path(RP_SYSCONFDIR), &why)) rp_die("%s", why.text);
    if (how == MARKDOWN) puts("| name | values | default | meaning |\n|---|---|---|---|");
    else if (!prefix) describe_installation(how);
    for (const rp_param *param = rp_param_table; param->name; param++)
        if (!prefix || !strncmp(param->name, prefix, strlen(prefix))) describe_parameter(how, param);
    return 0;
}
