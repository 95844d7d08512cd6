#include "mpi/io/posix.h"

#include "runtime/gate.h"
#include "util/file.h"
#include "util/nfs.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Pieces this close are read in one call, with the gaps between them. */
enum { SIEVE_GAP = 16 << 10, SIEVE_SIZE = 256 << 10 };

static int class_of(int number)
{
    switch (number) {
    case EACCES:
    case EPERM: return RP_ERR_ACCESS;
    case ENOENT: return RP_ERR_NO_SUCH_FILE;
    case EEXIST: return RP_ERR_FILE_EXISTS;
    case EROFS: return RP_ERR_READ_ONLY;
    case ENOSPC: return RP_ERR_NO_SPACE;
    case EDQUOT: return RP_ERR_QUOTA;
    case EISDIR:
    case ENOTDIR:
    case ELOOP:
    case ENAMETOOLONG: return RP_ERR_BAD_FILE;
    default: return RP_ERR_IO;
    }
}

int rp_io_error(const char *action, const char *name)
{
    int class = class_of(errno);
    return rp_error(class, "cannot %s %s: %m", action, name);
}

int rp_io_choose_cache_mode(rp_descriptor file)
{
    int on_nfs = rp_is_on_nfs(file.fd), flags = fcntl(file.fd, F_GETFL);
    if (on_nfs < 0 || flags < 0) return rp_io_error("examine", file.name);
    bool direct = on_nfs && (flags & O_ACCMODE) != O_RDONLY && rp_is_regular(file.fd);
    if (direct != !!(flags & O_DIRECT) && fcntl(file.fd, F_SETFL, flags ^ O_DIRECT))
        return rp_io_error("set the cache mode of", file.name);
    return RP_SUCCESS;
}

static int sync_descriptor(rp_descriptor file)
{
    if (fsync(file.fd) && errno != EINVAL) return rp_io_error("write", file.name);
    if ((fcntl(file.fd, F_GETFL) & O_ACCMODE) != O_RDONLY || rp_is_on_nfs(file.fd) == 0) return RP_SUCCESS;
    /* The attributes may not show a change that was made within one tick of the server's clock. */
    posix_fadvise(file.fd, 0, 0, POSIX_FADV_DONTNEED);
    return rp_revalidate_attributes(file.fd, "") ? rp_io_error("examine", file.name) : RP_SUCCESS;
}

int rp_io_sync(rp_descriptor file)
{
    rp_gate_leave();
    int error = sync_descriptor(file);
    rp_gate_enter();
    return error;
}

/* Whether a call has failed only because a restart in the middle of a move has taken the file off NFS. */
static bool has_left_nfs(rp_descriptor file)
{
    return errno == EINVAL && fcntl(file.fd, F_GETFL) & O_DIRECT && rp_is_on_nfs(file.fd) == 0;
}

int rp_io_size(rp_descriptor file, int64_t *size)
{
    *size = lseek(file.fd, 0, SEEK_END); /* unlike fstat, this knows the size of a device */
    return *size < 0 ? rp_io_error("examine", file.name) : RP_SUCCESS;
}

static int move_piece(rp_descriptor file, rp_piece piece, char *bytes, bool writing)
{
    while (piece.size) {
        ssize_t moved = writing ? pwrite(file.fd, bytes, piece.size, piece.offset)
                                : pread(file.fd, bytes, piece.size, piece.offset);
        if (moved < 0 && errno == EINTR) continue;
        if (moved < 0 && has_left_nfs(file) && !rp_io_choose_cache_mode(file)) continue;
        if (moved < 0) return rp_io_error(writing ? "write" : "read", file.name);
        if (!moved && !writing) return memset(bytes, 0, piece.size), RP_SUCCESS;
        bytes += moved, piece.offset += moved, piece.size -= moved;
    }
    return RP_SUCCESS;
}

/* How many pieces can be read together, and the span of them. */
static size_t neighbours(const rp_piece *pieces, size_t count, rp_piece *span)
{
    size_t taken = 1;
    for (*span = *pieces; taken < count; taken++) {
        int64_t gap = pieces[taken].offset - span->offset - span->size;
        if (gap < 0 || gap > SIEVE_GAP || span->size + gap + pieces[taken].size > SIEVE_SIZE) break;
        span->size += gap + pieces[taken].size;
    }
    return taken;
}

static int move_pieces(rp_descriptor file, rp_pieces pieces, char *bytes, bool writing)
{
    RP_AUTO char *sieve = NULL;
    for (size_t i = 0; i < pieces.count;) {
        rp_piece span = pieces.items[i];
        size_t taken = writing ? 1 : neighbours(&pieces.items[i], pieces.count - i, &span);
        if (taken > 1 && !sieve) sieve = rp_alloc(SIEVE_SIZE);
        RP_TRY(move_piece(file, span, taken > 1 ? sieve : bytes, writing));
        for (size_t end = i + taken; i < end; bytes += pieces.items[i++].size)
            if (taken > 1) memcpy(bytes, sieve + (pieces.items[i].offset - span.offset), pieces.items[i].size);
    }
    return RP_SUCCESS;
}

int rp_io_move(rp_descriptor file, rp_pieces pieces, char *bytes, bool writing)
{
    rp_gate_leave();
    int error = move_pieces(file, pieces, bytes, writing);
    rp_gate_enter();
    return error;
}

int64_t rp_pieces_clip(rp_pieces *pieces, int64_t file_size)
{
    int64_t total = 0;
    for (size_t i = 0; i < pieces->count; i++) {
        rp_piece *piece = &pieces->items[i];
        if (piece->offset + piece->size > file_size) {
            piece->size = RP_MAX(file_size - piece->offset, 0);
            pieces->count = i + (piece->size > 0);
        }
        total += piece->size;
    }
    return total;
}
