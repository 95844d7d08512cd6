#include "util/install.h"

#include "util/memory.h"

#include <libgen.h>
#include <string.h>

static const char *const configured[] = {BINDIR, INCLUDEDIR, LIBDIR, PKGLIBDIR, SYSCONFDIR};

/* The part of a configured path below the prefix, or NULL if it lies elsewhere. */
static const char *below_prefix(const char *path)
{
    size_t length = strlen(PREFIX);
    return !strncmp(path, PREFIX, length) && path[length] == '/' ? path + length : NULL;
}

static char *find_prefix(void)
{
    char *program = realpath("/proc/self/exe", NULL);
    const char *bin = below_prefix(BINDIR);
    if (!program) rp_die("cannot find my own program file: %m");
    size_t length = strlen(dirname(program));
    if (bin && length >= strlen(bin) && !strcmp(program + length - strlen(bin), bin)) {
        program[length - strlen(bin)] = '\0';
        return program;
    }
    free(program);
    return rp_strdup(PREFIX);
}

const char *rp_install_path(rp_install_part part)
{
    static char *prefix, *paths[RP_LENGTH(configured)];
    const char *rest = below_prefix(configured[part]);
    if (!rest) return configured[part];
    if (!prefix) prefix = find_prefix();
    if (!paths[part]) paths[part] = rp_format("%s%s", prefix, rest);
    return paths[part];
}
