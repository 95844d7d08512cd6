/* Protects a rollback on NFS from the caches of the clients, which are the job's old and new hosts.
 *
 * An old host may write its dirty pages back long after the job has died there: those of a mapping within about half a
 * minute, and any at all when a network fault ends. So a file that the job was changing is replaced by a copy, and such
 * writes go to a file that no longer exists. A new host may have cached names that the rollback then changes.
 *
 * `exchange` is a directory that all hosts see, in which they leave lists of paths. It starts out missing. */
#ifndef RP_CR_FILES_STALE_CLIENTS_H
#define RP_CR_FILES_STALE_CLIENTS_H

#include "util/json.h"

/* On any host: asks for the file at `path` to be fenced, although the journal may have no entry for it. */
int rp_request_fence(const char *exchange, const char *path, rp_why *why);

/* On one host, before the rollback: fences those files, and the ones in `changes`, which is as rp_undo_read gives it.
 * The paths in the array `exempt` are in use, and stay. If a file cannot be replaced, this waits until hosts that are
 * up have written their pages back. */
int rp_fence_files(const char *exchange, const rp_json *changes, const rp_json *exempt, rp_why *why);

/* On that host: lists the directories in which undoing `changes` may change names. */
int rp_publish_changed_directories(const char *exchange, const rp_json *changes, rp_why *why);

/* On every host, once that is done: drops the cached names of all those directories. */
int rp_revalidate_changed_directories(const char *exchange, rp_why *why);

#endif
