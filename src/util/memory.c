#include "util/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void *granted(void *memory, size_t size)
{
    if (!memory) rp_die("out of memory (%zu bytes wanted)", size);
    return memory;
}

void *rp_alloc(size_t size) { return granted(malloc(size ? size : 1), size); }

void *rp_zalloc(size_t count, size_t size) { return granted(calloc(count ? count : 1, size), count * size); }

void *rp_resize(void *memory, size_t size) { return granted(realloc(memory, size ? size : 1), size); }

void *rp_memdup(const void *memory, size_t size) { return size ? memcpy(rp_alloc(size), memory, size) : rp_alloc(0); }

char *rp_strdup(const char *text) { return rp_memdup(text, strlen(text) + 1); }

char *rp_format(const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return granted(length < 0 ? NULL : text, strlen(format));
}

void *rp_grow(void *array, size_t count, size_t size)
{
    /* The capacity is implied: the next power of two. */
    return count & (count - 1) ? array : rp_resize(array, (count ? 2 * count : 1) * size);
}
