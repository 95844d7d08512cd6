/* What the preloaded library, a rank's client and the daemon agree on about signals. Snapshots hold the first two, so
 * none of it changes.
 *
 * Batch systems send their warning to every process of a job. So the signals that mean "checkpoint, then stop" are
 * blocked and ignored in all of them, and a rank's service thread passes them on to the launcher. Within the job,
 * where programs may have their own use for them, a real-time signal stands in for each. */
#ifndef RP_CR_SHIELD_H
#define RP_CR_SHIELD_H

#include <signal.h>
#include <stdint.h>

/* Set in a shielded process, to the signal that is treated like SIGTERM, or 0. */
#define RP_ENV_SHIELD "REPRISE_SHIELD"
#define RP_PRELOAD_LIBRARY "preload.so"

enum { RP_STAND_IN_FOR_TERM = 62, RP_STAND_IN_FOR_OTHER = 61 };

/* Masks are in the kernel's form, which the preloaded library does not translate. */
#define RP_SIGNAL_BIT(number) (UINT64_C(1) << ((number)-1))

static inline uint64_t rp_shield_mask(int other) { return RP_SIGNAL_BIT(SIGTERM) | (other ? RP_SIGNAL_BIT(other) : 0); }

/* The mask of a thread that has told the journal of a change and has yet to make it. No cut falls in between. It leaves
 * glibc's own two signals open, and the last one, which no program would. */
#define RP_MASK_OF_A_CHANGE                                                                                            \
    (~(RP_SIGNAL_BIT(SIGKILL) | RP_SIGNAL_BIT(SIGSTOP) | RP_SIGNAL_BIT(SIGSEGV) | RP_SIGNAL_BIT(SIGBUS) |              \
       RP_SIGNAL_BIT(32) | RP_SIGNAL_BIT(33) | RP_SIGNAL_BIT(64)))

#endif
