/* Whole-file and whole-tree operations. Those without an rp_why return -1 or NULL and set errno. */
#ifndef RP_UTIL_FILE_H
#define RP_UTIL_FILE_H

#include "util/status.h"

#include <dirent.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

/* Closes a descriptor variable at the end of its scope, unless it is negative. */
#define RP_AUTO_FD __attribute__((cleanup(rp_close)))

/* Closes *fd if it is open, and sets it to -1. Preserves errno. */
void rp_close(int *fd);

bool rp_is_regular(int fd);

/* Whether `errno_value` says that a path leads to nothing that the user may use. Any other error says nothing about
 * the path. */
bool rp_is_absence(int errno_value);

/* Interprets the `result` of a call such as stat, access or open on `path`. Returns 1 if the call succeeded, 0 if it
 * found an absence, or else -1 with `why` set. Preserves errno. */
int rp_check_presence(int result, const char *path, rp_why *why);

/* rp_check_presence for access(`path`, F_OK). */
int rp_path_exists(const char *path, rp_why *why);

int rp_write_all(int fd, const void *bytes, size_t size);

/* Returns the rest of a stream with a NUL after it, to be freed. Fails with EFBIG past `limit` bytes. */
char *rp_read_all(int fd, size_t limit, size_t *size_or_null);
char *rp_read_file(const char *path, size_t limit, size_t *size_or_null);

/* Writes text to a file that exists, such as a control file under /proc. */
int rp_write_control(const char *path, const char *text);

/* Creates or replaces a private file, so that a crash leaves the old contents or the new. */
int rp_replace_file(const char *path, const void *bytes, size_t size, rp_why *why);

/* Fails with RP_ERROR_CORRUPT and the message "`path` is damaged: " followed by `format`. */
RP_PRINTF(3) int rp_fail_corrupt(rp_why *why, const char *path, const char *format, ...);

/* Fails for a stored file that could not be read, by errno: it is corrupt only if it is missing (ENOENT), ends early
 * (ENODATA) or has a wrong checksum (EBADMSG). */
int rp_fail_unreadable(rp_why *why, const char *path);

/* Copies exactly `size` bytes. Fails with ENODATA if the source ends early. */
int rp_copy_range(int from, off_t from_offset, int to, off_t to_offset, off_t size);

/* Makes a file, or a directory's entries, durable. */
int rp_sync_path(const char *path, rp_why *why);

/* Creates a directory private to the user, and any missing parents. One that exists is left as it is. */
int rp_make_directory(const char *path, rp_why *why);

/* It is no error if `path` does not exist. */
int rp_remove_tree(const char *path);

/* The names in a directory but "." and "..", in natural order and ended by NULL. One block, to be freed. */
char **rp_list_directory(const char *path);

/* The same, where a directory that does not exist is empty. Returns NULL for any other error. */
char **rp_list_optional_directory(const char *path, rp_why *why);

/* The names in such a directory that are plain numbers, in ascending order and ended by -1. To be freed. Returns NULL
 * on failure. */
int *rp_list_numbered_entries(const char *path, rp_why *why);

/* Sets `*highest` to the last of those, or to -1 if there is none. */
int rp_find_highest_number(const char *path, int *highest, rp_why *why);

/* Whether the path is the directory or lies in it, by their spelling. */
bool rp_path_is_under(const char *path, const char *directory);

/* An absolute path up to and including its last slash, to be freed. */
char *rp_get_parent_directory(const char *path);

/* Joins a relative path to the current directory, to be freed. */
char *rp_absolute_path(const char *path);

#endif
