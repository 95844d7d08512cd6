#include "cr/files/sealed.h"

#include "util/file.h"
#include "util/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum { PIECE = 256 << 10 };

static int write_at(int fd, const void *bytes, size_t size, off_t offset)
{
    return lseek(fd, offset, SEEK_SET) < 0 ? -1 : rp_write_all(fd, bytes, size);
}

/* Returns the number of bytes. They are also copied unless `to` is negative; zeroes become holes. */
static off_t digest(int from, off_t offset, off_t size, int to, uint64_t *hash)
{
    char piece[PIECE];
    XXH3_state_t state;
    XXH3_INITSTATE(&state);
    XXH3_64bits_reset(&state);
    off_t done = 0;
    for (ssize_t got; done < size && (got = pread(from, piece, RP_MIN(size - done, PIECE), offset + done));) {
        if (got < 0) return -1;
        XXH3_64bits_update(&state, piece, got);
        if (to >= 0 && (*piece || memcmp(piece, piece + 1, got - 1) != 0) && write_at(to, piece, got, done)) return -1;
        done += got;
    }
    *hash = XXH3_64bits_digest(&state);
    return done;
}

int rp_sealed_write(int from, off_t offset, off_t size, int to)
{
    uint64_t hash;
    off_t end = digest(from, offset, size, to, &hash);
    return end < 0 || write_at(to, &hash, sizeof hash, end) || fsync(to) ? -1 : 0;
}

off_t rp_sealed_check(const char *path)
{
    uint64_t hash = 0, seal;
    RP_AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct stat info;
    if (fd < 0 || fstat(fd, &info)) return -1;
    off_t size = info.st_size - (off_t)sizeof seal;
    errno = ENODATA; /* unless a read fails */
    if (size < 0 || pread(fd, &seal, sizeof seal, size) != sizeof seal || digest(fd, 0, size, -1, &hash) != size)
        return -1;
    return hash == seal ? size : (errno = EBADMSG, -1);
}
