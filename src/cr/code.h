/* The copies of Reprise's own libraries that ranks run on. CRIU finds mapped files by path, so each set has a
 * directory named after its contents, which no reinstall can touch, and which the snapshots carry along. */
#ifndef RP_CR_CODE_H
#define RP_CR_CODE_H

#include "cr/checksum.h"

/* Copies the files of `source` to `parent`/NAME, durably, and gives that name. It is no error if they are there. */
int rp_code_copy(const char *source, const char *parent, rp_checksum *name, rp_why *why);

/* The path of a copy that a snapshot uses, to be freed, and whether it still has the contents that it is named after.
 */
char *rp_code_in_store(const char *snapshot, const char *name);
int rp_code_verify(const char *snapshot, const char *name, rp_why *why);

#endif
