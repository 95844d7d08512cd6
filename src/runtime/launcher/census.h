/* The answer to ompi-ps: the job, its snapshots, its hosts, and the ranks as each host sees them now. */
#ifndef RP_RUNTIME_LAUNCHER_CENSUS_H
#define RP_RUNTIME_LAUNCHER_CENSUS_H

#include "runtime/channel.h"

/* A tool's "status" message. It is answered on its channel, unless that is forgotten first. */
void rp_census_serve(const rp_mail *mail);
void rp_census_forget(rp_channel *tool);

/* A node's "census" message. */
void rp_census_count(const rp_mail *mail);

#endif
