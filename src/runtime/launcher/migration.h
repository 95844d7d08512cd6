/* The launcher's part of a migration: which ranks go where. The moving itself is a round of the coordinator. */
#ifndef RP_RUNTIME_LAUNCHER_MIGRATION_H
#define RP_RUNTIME_LAUNCHER_MIGRATION_H

#include "runtime/launcher/hosts.h"

/* Reads a tool's request ("off", "ranks" and "onto"), readies the hosts, and chooses where each rank goes. */
void rp_migration_prepare(const rp_json *request, rp_hosts_done *done);

/* Gives each host its new list of ranks. They must have detached: until then, a call has to find a rank where it is. */
void rp_migration_assign(void);

/* The ranks stay where they were after all. */
void rp_migration_take_back(void);

/* They have moved. Returns the moves, each with "ranks" and "host". */
rp_json *rp_migration_finish(void);

#endif
