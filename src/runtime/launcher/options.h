/* The command lines of mpirun and ompi-restart, which share most of their options. */
#ifndef RP_RUNTIME_LAUNCHER_OPTIONS_H
#define RP_RUNTIME_LAUNCHER_OPTIONS_H

#include "util/status.h"

typedef enum { RP_MPIRUN = 1, RP_RESTART = 2 } rp_command;

/* Fills in rp_job and the parameters. Exits after --help and --version. For a restart, rp_job.origin is the
 * reference as it was typed. */
int rp_options_parse(rp_command command, int argc, char **argv, rp_why *why);

#endif
