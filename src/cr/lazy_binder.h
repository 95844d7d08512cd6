/* On x86-64, glibc's dynamic linker saves the vector registers on the stack while it binds a function. It sizes that
 * frame when the process starts, so a processor with more registers would overrun it. */
#ifndef RP_CR_LAZY_BINDER_H
#define RP_CR_LAZY_BINDER_H

#include "util/status.h"

#include <sys/types.h>

/* Makes the frame large enough for this host in the frozen process `pid`. A process without such a linker is left as it
 * is. */
int rp_lazy_binder_enlarge_frame(pid_t pid, rp_why *why);

#endif
