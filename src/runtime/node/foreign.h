/* Keeps ranks that load another MPI library from running as separate jobs. That happens where the redirection does not
 * reach: in a container, after the environment was cleared, and with a static library or an unknown soname. */
#ifndef RP_RUNTIME_NODE_FOREIGN_H
#define RP_RUNTIME_NODE_FOREIGN_H

#include <stdint.h>

/* Sets the variables of util/singleton_guard.h in a process that is about to become a rank of a job of `job_size`
 * ranks. For a job of one, it removes those of an enclosing job. */
void rp_foreign_set_guard(int64_t job_size);

/* Inspects the processes of each rank periodically, until the rank has called MPI_Init, and ends the job if one has
 * another MPI library mapped. This names the library, and covers libraries that the variables do not stop. */
void rp_foreign_start_scans(void);

#endif
