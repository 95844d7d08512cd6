/* Who is waiting for a checkpoint or a migration. Requests queue up, and a round serves as many as it can. */
#ifndef RP_RUNTIME_LAUNCHER_REQUESTS_H
#define RP_RUNTIME_LAUNCHER_REQUESTS_H

#include "cr/coordinator.h"
#include "runtime/channel.h"

/* From the launcher itself; from a tool, which is answered on its channel unless that is forgotten first; from a rank.
 */
void rp_requests_add_own(rp_plan plan);
void rp_requests_add_tool(const rp_mail *mail);
void rp_requests_add_rank(const rp_mail *mail);
void rp_requests_forget(rp_channel *tool);

/* What the requests that a round serves come to. */
typedef struct {
    rp_plan plan;
    bool automatic;           /* no user has asked for it by command */
    bool unheard;             /* one of them has nobody to read its answer */
    const rp_json *migration; /* the tool's message */
} rp_wish;

/* Takes those for the next round. Returns false if there are none, or some are being served. */
bool rp_requests_take(void);
bool rp_requests_are_served(void);
rp_wish rp_requests_wish(void);

/* To those that are being served. Each takes over the reference to the message. */
void rp_requests_tell(rp_json *message);
void rp_requests_answer(rp_json *message);

/* Queues them again: all, or only those that are to stop the job. */
void rp_requests_put_back(bool only_stops);

/* The job is over. Those that are queued for a checkpoint get the message, and the others a failure. */
void rp_requests_close(rp_json *message);

#endif
