#include "cr/files/written.h"

#include <stdint.h>
#include <stdio.h>
#include <unistd.h>

void rp_note_written_file_system(dev_t device, const char *path)
{
    char entry[sizeof RP_WRITTEN_LIST "/" + 2 * sizeof(uintmax_t)];
    snprintf(entry, sizeof entry, RP_WRITTEN_LIST "/%jx", (uintmax_t)device);
    (void)!symlink(path, entry); /* the first stays */
}
