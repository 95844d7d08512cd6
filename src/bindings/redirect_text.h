/* String functions for the audit library, which has no libc. */
#ifndef RP_BINDINGS_REDIRECT_TEXT_H
#define RP_BINDINGS_REDIRECT_TEXT_H

#include <stdbool.h>
#include <stddef.h>

/* What follows `prefix` in `text`, or NULL. */
static inline const char *redirect_skip_prefix(const char *text, const char *prefix)
{
    for (; *prefix; text++, prefix++)
        if (*text != *prefix) return NULL;
    return text;
}

static inline bool redirect_are_equal(const char *first, const char *second)
{
    const char *rest = redirect_skip_prefix(first, second);
    return rest && !*rest;
}

static inline const char *redirect_get_file_name(const char *path)
{
    const char *name = path;
    for (; *path; path++)
        if (*path == '/') name = path + 1;
    return name;
}

#endif
