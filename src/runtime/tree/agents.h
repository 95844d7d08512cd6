/* Starts relays on other hosts, through ssh or srun. A relay reads the job's briefing, secret included, as one line
 * of its standard input, and prints its card. After that it no longer depends on its agent. */
#ifndef RP_RUNTIME_TREE_AGENTS_H
#define RP_RUNTIME_TREE_AGENTS_H

#include "util/json.h"

#include <stdbool.h>

/* What a relay's line starts with. The rest is a record with its "node" name under Slurm, and its "card" or "error". */
#define RP_RELAY_MARK "reprise-relay: "

/* `culprit` is NULL if every host now has its card in the field "relay". */
typedef void rp_started(void *context, const rp_json *culprit, const char *failure);

/* Whether this is a Slurm allocation, and nothing else has been asked for. */
bool rp_agents_use_srun(void);

/* `hosts` are records with "name", and perhaps "user" and "port": just one, or with srun any number that differ.
 * `done` is called once, from the loop, unless rp_agents_dismiss comes first. */
void rp_agents_start(rp_json *hosts, bool srun, rp_json *briefing, rp_started *done, void *context);

/* Gives the agents a moment to exit by themselves, forgets them, and calls `then`. The caller reaps them. */
void rp_agents_dismiss(void (*then)(void));

#endif
