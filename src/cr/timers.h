/* CRIU brings a periodic timerfd back disarmed if its last expiry has not been read, and an absolute one up to a second
 * early. So those are set again. */
#ifndef RP_CR_TIMERS_H
#define RP_CR_TIMERS_H

#include "cr/holdings.h"

/* A list for the rank's record. */
rp_json *rp_timers_save(const rp_holdings *rank);

int rp_timers_restore(const rp_json *list, rp_why *why);

#endif
