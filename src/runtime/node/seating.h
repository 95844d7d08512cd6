/* Which ranks this host has. The launcher names them at the start, and again for a migration, during which the host
 * has both the ranks that it had and those that it is to have. */
#ifndef RP_RUNTIME_NODE_SEATING_H
#define RP_RUNTIME_NODE_SEATING_H

#include "runtime/node/node.h"

/* The launcher's "seats" message. Nothing changes yet. */
void rp_seating_note(const rp_mail *mail);

bool rp_seating_keeps(const rp_rank *rank);

/* Adds vacant seats for the ranks that are to come. No rank may be attached. */
int rp_seating_admit(rp_why *why);

/* Chooses the range of PIDs for the ranks that are about to start. */
int rp_seating_choose_pids(rp_why *why);

/* Ends the ranks that are not to stay, which must be frozen or half restored, and binds the others anew. */
void rp_seating_settle(void);

#endif
