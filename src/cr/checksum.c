#include "cr/checksum.h"

#include "util/cpu.h"
#include "util/file.h"
#include "util/memory.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include RP_CPU_XXHASH

enum { PIECE = 256 << 10 };

static rp_checksum spell(XXH128_hash_t hash)
{
    rp_checksum sum;
    snprintf(sum.text, sizeof sum.text, "%016" PRIx64 "%016" PRIx64, hash.high64, hash.low64);
    return sum;
}

void rp_hash_of(const void *bytes, size_t size, uint64_t hash[2])
{
    XXH128_hash_t made = XXH3_128bits(bytes, size);
    hash[0] = made.low64, hash[1] = made.high64;
}

rp_checksum rp_checksum_of(const void *bytes, size_t size) { return spell(XXH3_128bits(bytes, size)); }

int rp_checksum_file(const char *path, rp_checksum *sum, rp_why *why)
{
    RP_AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) return rp_fail(why, "cannot read %s: %m", path);
    RP_AUTO char *piece = rp_alloc(PIECE);
    XXH3_state_t *state = XXH3_createState();
    XXH3_128bits_reset(state);
    ssize_t got;
    while ((got = read(fd, piece, PIECE)) > 0) XXH3_128bits_update(state, piece, got);
    *sum = spell(XXH3_128bits_digest(state));
    XXH3_freeState(state);
    return got < 0 ? rp_fail(why, "cannot read %s: %m", path) : 0;
}

int rp_verify_file(const char *path, const char *checksum, rp_why *why)
{
    rp_checksum sum;
    if (rp_checksum_file(path, &sum, why)) return rp_fail_unreadable(why, path);
    return strcmp(sum.text, checksum) != 0 ? rp_fail_corrupt(why, path, "its checksum is wrong") : 0;
}
