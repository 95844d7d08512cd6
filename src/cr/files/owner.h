/* Whose a file is, on file systems that may record another ID than the user's: an export with all_squash or
 * root_squash, or a volume that forces one owner. */
#ifndef RP_CR_FILES_OWNER_H
#define RP_CR_FILES_OWNER_H

#include "util/status.h"

#include <sys/stat.h>

/* Creates a file in `directory`, gives its attributes and removes it. So `probe` has the owner that the file system
 * gives this user's files, and the time by its clock. Returns 0, or -1 with errno set. */
int rp_probe_directory(const char *directory, struct stat *probe);

/* Returns 1 if the absolute `path` belongs to another user, 0 if it is this user's or does not exist, or -1. */
int rp_belongs_to_another_user(const char *path, rp_why *why);

#endif
