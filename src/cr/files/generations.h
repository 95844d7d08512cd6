/* The numbered generations of a snapshot directory's journal. They follow each other in real time, across restarts. A
 * snapshot names the one that began at its cut, and its files are what undoing that one and all later ones gives. */
#ifndef RP_CR_FILES_GENERATIONS_H
#define RP_CR_FILES_GENERATIONS_H

#include "cr/files/journal.h"
#include "util/json.h"

/* Both are to be freed. The list ascends and is ended by -1, or is NULL on failure. */
char *rp_generation_path(const char *store, int number);
int *rp_generations_list(const char *store, rp_why *why);

/* It is no error if it exists. */
int rp_generation_make(const char *store, int number, rp_why *why);

/* Fails unless that generation is there, and it and all later ones have recorded everything. */
int rp_generations_check(const char *store, int first, rp_why *why);

/* `needed` is such a list, of those that snapshots name. Each other one before `current` is merged into the needed one
 * before it, or removed if there is none. An error leaves the rest for the next call. */
void rp_generations_compact(const char *store, const int *needed, int current);

/* Fills in a post for this host. Without a `generation`, it turns the journal off. */
void rp_generation_post(rp_journal_post *post, const char *generation, const char *host);

/* The scope of a host's own files, to be freed. */
char *rp_generation_scope(const char *host);

/* The names of the hosts whose own files are on record, by their scopes, or NULL on failure. */
rp_json *rp_generations_hosts(const char *store, rp_why *why);

typedef enum { RP_JOURNAL_ENTRY, RP_JOURNAL_PART, RP_JOURNAL_WHOLE, RP_JOURNAL_DRAFT } rp_journal_file;

rp_journal_file rp_generation_file_kind(const char *name);

#endif
