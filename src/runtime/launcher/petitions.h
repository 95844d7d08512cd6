/* What ranks ask of the launcher: to publish, withdraw or look up a name, and to start more ranks. */
#ifndef RP_RUNTIME_LAUNCHER_PETITIONS_H
#define RP_RUNTIME_LAUNCHER_PETITIONS_H

#include "runtime/channel.h"

/* Answers at once, but for a spawn, which needs a round of its own. */
void rp_petitions_serve(const rp_mail *mail);

/* Places the ranks of the next spawn, if there is one. Its round is then to follow, and to end with the last call. */
bool rp_spawns_take(void);
void rp_spawns_describe(rp_json *step);
void rp_spawns_finish(void);

/* A copy of the names, for a snapshot. */
rp_json *rp_petitions_names(void);

/* The job starts again, from rp_job.manifest or from its beginning. */
void rp_petitions_rewind(void);

#endif
