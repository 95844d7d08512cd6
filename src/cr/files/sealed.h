/* A sealed copy is some bytes of a file, followed by their 64-bit XXH3. These calls do not allocate, and set errno. */
#ifndef RP_CR_FILES_SEALED_H
#define RP_CR_FILES_SEALED_H

#include <sys/types.h>

/* Fills the empty file `to`, and flushes it. It takes fewer than `size` bytes if `from` ends. */
int rp_sealed_write(int from, off_t offset, off_t size, int to);

/* The size of the contents, or -1 with errno as rp_fail_unreadable expects it. */
off_t rp_sealed_check(const char *path);

#endif
