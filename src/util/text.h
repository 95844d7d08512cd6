/* Text that users write: files of lines, and numbers with units. Parsers return false for bad input. */
#ifndef RP_UTIL_TEXT_H
#define RP_UTIL_TEXT_H

#include "util/status.h"

#include <stdbool.h>
#include <stdint.h>

enum { RP_TEXT_LIMIT = 64 << 20 };

#define RP_ALPHANUMERICS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

/* Returns a user's text file as UTF-8, with plain spaces and "\n" line ends and no byte order mark, to be freed.
 * On failure returns NULL; errno is ENOENT if there is no such file. */
char *rp_text_load(const char *path, rp_why *why);

/* From the environment; NULL if it is unset or empty. */
const char *rp_variable(const char *name);

/* Cuts white space off both ends, in place. */
char *rp_trim(char *text);

/* Changes the letters in place, and returns the text. */
char *rp_lower(char *text);

/* A decimal integer within [least, most]. */
bool rp_parse_integer(const char *text, int64_t least, int64_t most, int64_t *value);

/* Bytes, with an optional K, M, G or T for powers of 1024. */
bool rp_parse_size(const char *text, int64_t *bytes);

/* 90, 1.5s, 30m, 2h, 1d, MM:SS or HH:MM:SS. */
bool rp_parse_duration(const char *text, double *seconds);

/* A number, or true, yes, on, enabled and their opposites. */
bool rp_parse_boolean(const char *text, bool *value);

/* The text as one word for a shell, in quotes if it needs them. To be freed. */
char *rp_shell_word(const char *text);

/* The position of `word` in a comma-separated list, ignoring case and spaces, or -1. */
int rp_word_index(const char *list, const char *word);

#endif
