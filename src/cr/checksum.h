/* Checksums of bytes and files. */
#ifndef RP_CR_CHECKSUM_H
#define RP_CR_CHECKSUM_H

#include "util/status.h"

#include <stddef.h>
#include <stdint.h>

void rp_hash_of(const void *bytes, size_t size, uint64_t hash[2]);

/* XXH3 with 128 bits, in hexadecimal. */
typedef struct {
    char text[33];
} rp_checksum;

rp_checksum rp_checksum_of(const void *bytes, size_t size);
int rp_checksum_file(const char *path, rp_checksum *sum, rp_why *why);

/* Fails unless the file has this checksum. */
int rp_verify_file(const char *path, const char *checksum, rp_why *why);

#endif
