/* Takes requests from the ompi-* commands of the job's owner. */
#ifndef RP_RUNTIME_LAUNCHER_TOOLS_H
#define RP_RUNTIME_LAUNCHER_TOOLS_H

#include "util/status.h"

int rp_tools_listen(rp_why *why);

#endif
