/* mpicc, mpicxx and mpifort: run a compiler with what it needs to find Reprise. The program's name picks the language.
 */
#include "util/install.h"
#include "util/memory.h"

#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    char **words;
    size_t count;
} command;

static void add(command *line, const char *word) { RP_APPEND(line->words, line->count, (char *)word); }

typedef struct {
    const char *variable, *compiler;
} language;

static const language *this_language(void)
{
    static const language c = {"OMPI_CC", WRAPPED_CC}, cxx = {"OMPI_CXX", WRAPPED_CXX},
                          fortran = {"OMPI_FC", WRAPPED_FC};
    const char *name = program_invocation_short_name;
    return strstr(name, "mpif") ? &fortran : strpbrk(name, "x+C") ? &cxx : &c;
}

static void add_compiler(command *line)
{
    const char *chosen = getenv(this_language()->variable);
    char *rest = rp_strdup(chosen && *chosen ? chosen : this_language()->compiler);
    for (char *word; (word = strtok_r(rest, " ", &rest));) add(line, word);
}

static void add_compile_flags(command *line) { add(line, rp_format("-I%s", rp_install_path(RP_INCLUDEDIR))); }

static void add_link_flags(command *line)
{
    add(line, rp_format("-L%s", rp_install_path(RP_LIBDIR)));
    add(line, rp_format("-Wl,-rpath,%s", rp_install_path(RP_LIBDIR)));
    add(line, "-lmpi_abi");
}

static int show(const command *line)
{
    for (size_t i = 0; i < line->count; i++)
        printf(strchr(line->words[i], ' ') ? "\"%s\"%c" : "%s%c", line->words[i], i + 1 < line->count ? ' ' : '\n');
    return 0;
}

static int answer_query(const char *topic)
{
    command line = {0};
    if (!strcmp(topic, "compile")) add_compile_flags(&line);
    else if (!strcmp(topic, "link")) add_link_flags(&line);
    else if (!strcmp(topic, "command")) add_compiler(&line);
    else if (!strcmp(topic, "incdirs")) add(&line, rp_install_path(RP_INCLUDEDIR));
    else if (!strcmp(topic, "libdirs")) add(&line, rp_install_path(RP_LIBDIR));
    else if (!strcmp(topic, "libs")) add(&line, "mpi_abi");
    else if (!strcmp(topic, "version")) return printf("%s: " PACKAGE_STRING "\n", program_invocation_short_name) < 0;
    else rp_die("--showme knows compile, link, command, incdirs, libdirs, libs and version, but not \"%s\"", topic);
    return show(&line);
}

int main(int argc, char **argv)
{
    command line = {0};
    bool showing = false, links = true, has_input = false;
    add_compiler(&line);
    add_compile_flags(&line);
    for (int i = 1; i < argc; i++) {
        const char *name = argv[i] + (argv[i][0] == '-') + !strncmp(argv[i], "--", 2);
        if (name != argv[i] && !strncmp(name, "showme:", 7)) return answer_query(name + 7);
        if (name != argv[i] && (!strcmp(name, "showme") || !strcmp(name, "show"))) showing = true;
        else add(&line, argv[i]);
        has_input |= name == argv[i] || !*name;
        for (const char *const *stop = (const char *[]){"-c", "-S", "-E", "-M", "-MM", "-fsyntax-only", NULL}; *stop;
             stop++)
            links &= strcmp(argv[i], *stop) != 0;
    }
    if (links && (has_input || showing)) add_link_flags(&line);
    if (showing) return show(&line);
    add(&line, NULL);
    execvp(line.words[0], line.words);
    rp_die("cannot run the compiler %s: %m; name another in %s", line.words[0], this_language()->variable);
}
