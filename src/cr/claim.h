/* One launcher at a time owns a snapshot directory.
 *
 * A file lock shows at once whether an owner on this host lives. But parallel file systems may have no locks, or none
 * between hosts, and an NFS server keeps the locks of a dead host. So claims are also numbered files, of which the
 * highest counts, and its owner keeps touching it. */
#ifndef RP_CR_CLAIM_H
#define RP_CR_CLAIM_H

#include "util/status.h"

#include <stdbool.h>

typedef struct {
    int lock, file;  /* -1 while there is no claim */
    char *successor; /* the path of the next claim */
} rp_claim;

enum { RP_RENEWALS_PER_TIMEOUT = 5 };

/* Creates the directory if need be. It may wait up to errmgr_host_timeout to be sure that an owner elsewhere is dead.
 * If the directory is in use, the code is RP_ERROR_BUSY. */
int rp_claim_take(rp_claim *claim, const char *store, rp_why *why);

/* Fails with RP_ERROR_BUSY if another launcher has taken over, and with another code if that cannot be told. */
int rp_claim_renew(const rp_claim *claim, const char *store, rp_why *why);

void rp_claim_release(rp_claim *claim);

/* Leaves a text in the lock file, by which other hosts can tell that they see this very directory. */
int rp_claim_mark(const rp_claim *claim, const char *mark, rp_why *why);

/* Returns 1 if the directory has that text, 0 if it has not, or -1. */
int rp_claim_has_mark(const char *store, const char *mark, rp_why *why);

/* Records whether the job has stopped at a snapshot and has not run since. Only then is it certain that no host still
 * has unwritten changes to the job's files. */
int rp_claim_set_stopped(const char *store, bool is_stopped, rp_why *why);

/* Returns 1 if that is on record, 0 if it is not, or -1. */
int rp_claim_is_stopped(const char *store, rp_why *why);

#endif
