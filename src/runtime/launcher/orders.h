/* What the launcher tells daemons about the job. Each call returns a new record. */
#ifndef RP_RUNTIME_LAUNCHER_ORDERS_H
#define RP_RUNTIME_LAUNCHER_ORDERS_H

#include "runtime/launcher/pool.h"

/* For rp_branches_open, with a new secret. */
rp_json *rp_orders_briefing(void);

/* The "launch" message. A `guest` is a host that joins a running job. A job that is `spread` has hosts other than this
 * one, which get our environment and must prove that they see the snapshot directory. Returns NULL on failure. */
rp_json *rp_orders_launch(bool guest, bool spread, rp_why *why);

/* The "seats" message. */
rp_json *rp_orders_seats(const rp_host *host);

#endif
