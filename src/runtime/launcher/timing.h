/* When the launcher asks for checkpoints by itself: at intervals, and before the job's deadline. */
#ifndef RP_RUNTIME_LAUNCHER_TIMING_H
#define RP_RUNTIME_LAUNCHER_TIMING_H

#include "cr/coordinator.h"

/* `start` is when the launcher started, by rp_now. */
void rp_timing_open(void (*request)(rp_plan plan), double start);

/* The job must be gone this many seconds from now. */
void rp_timing_set_deadline(double seconds);

/* A snapshot has taken this many seconds to be durable. */
void rp_timing_measured(double cost);

/* The job is running and no round is under way; and the opposite. */
void rp_timing_run(void);
void rp_timing_pause(void);

#endif
