/* The file systems that the job has written to on this host. The preloaded library holds this code, so it does not
 * allocate, and the layout never changes. */
#ifndef RP_CR_FILES_WRITTEN_H
#define RP_CR_FILES_WRITTEN_H

#include "cr/sandbox.h"

/* A list of paths, as in path_list.h, with one entry for each device. */
#define RP_WRITTEN_LIST RP_SANDBOX_HOME "/written"

/* `path` is the absolute path of a file on `device`. It need not go on existing. */
void rp_note_written_file_system(dev_t device, const char *path);

#endif
