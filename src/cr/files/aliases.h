/* Files with several names. The journal goes by path, so what it saved under one name may already hold what the job
 * wrote under another. The changes are undo.c's records. */
#ifndef RP_CR_FILES_ALIASES_H
#define RP_CR_FILES_ALIASES_H

#include "cr/files/rollback.h"
#include "util/json.h"

/* Gives all names of a file the earliest entry and copies that any of them has. */
int rp_aliases_unite(rp_json *changes, rp_why *why);

/* Once all changes have been rolled back, makes such names one file again. */
int rp_aliases_link(const rp_rollback *rollback, const rp_json *changes, rp_why *why);

#endif
