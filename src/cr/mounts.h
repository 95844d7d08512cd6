/* Directories that a user cannot make, made within the sandbox alone. One that is not the user's to change is covered
 * by a copy in memory, through which all its entries still show. No rank may be there yet. */
#ifndef RP_CR_MOUNTS_H
#define RP_CR_MOUNTS_H

#include "util/status.h"

/* Covers /run, to add RP_SANDBOX_HOME to it. */
int rp_mounts_make_home(rp_why *why);

/* Makes sure that the directory exists and can be written. It is a real one if the user can make that. */
int rp_mounts_provide(const char *directory, rp_why *why);

/* Makes `directory` show at `alias` too. */
int rp_mounts_alias(const char *directory, const char *alias, rp_why *why);

#endif
