/* A set of paths to which processes on any host can add without a lock: a directory with a symbolic link for each. */
#ifndef RP_CR_FILES_PATH_LIST_H
#define RP_CR_FILES_PATH_LIST_H

#include "util/json.h"

/* Adds `path` to the set in the directory `list`, which is created if need be. */
int rp_path_list_add(const char *list, const char *path, rp_why *why);

/* Adds each path of the set to the record `paths`, as a key. A `list` that does not exist is empty. */
int rp_path_list_read(const char *list, rp_json *paths, rp_why *why);

#endif
