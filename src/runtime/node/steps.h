/* This host's own work in each step of a checkpoint or a restart. */
#ifndef RP_RUNTIME_NODE_STEPS_H
#define RP_RUNTIME_NODE_STEPS_H

#include "runtime/node/node.h"

/* Sets up the roster with no seats yet. */
void rp_steps_init(void);

/* Handles the launcher's "step" message. */
void rp_steps_take(const rp_mail *mail);

#endif
