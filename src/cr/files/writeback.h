/* Gets what the job has written out of this host's page cache, so that a snapshot does not depend on the host. */
#ifndef RP_CR_FILES_WRITEBACK_H
#define RP_CR_FILES_WRITEBACK_H

#include "cr/holdings.h"

/* In the freeze step: sends the rank's changes to open files to their NFS servers, where every host finds them in the
 * save step. It also notes the file systems that the rank uses, in case the preloaded library does not see its writes.
 */
int rp_write_back_open_files(const rp_holdings *rank, rp_why *why);

/* In the flush step, once for each host: makes all file systems of written.h durable, closed files included. */
int rp_sync_written_file_systems(rp_why *why);

#endif
