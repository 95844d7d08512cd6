#include "cr/spool.h"

#include "cr/pack.h"
#include "util/list.h"
#include "util/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

enum { WRITERS = 3 };

typedef struct {
    rp_item item;
    char *bytes;
    size_t size;
    off_t offset;
} batch;

struct rp_spool {
    int fd, writer_count;
    pthread_t writers[WRITERS];

    pthread_mutex_t lock;
    pthread_cond_t filled, emptied;
    rp_list full, empty;
    size_t allowance; /* for buffers that have not been made yet */
    off_t end;
    int error;
    bool closing;
};

static int write_out(int fd, const batch *next)
{
    for (ssize_t done = 0, written; done < (ssize_t)next->size; done += written)
        if ((written = pwrite(fd, next->bytes + done, next->size - done, next->offset + done)) < 0) return errno;
    /* Without direct I/O, the cache must not fill up with what the job will never read. */
    if (next->size && !(fcntl(fd, F_GETFL) & O_DIRECT)) {
        unsigned flags = SYNC_FILE_RANGE_WRITE | SYNC_FILE_RANGE_WAIT_AFTER | SYNC_FILE_RANGE_WAIT_BEFORE;
        /* A writeback error is reported once, so the later fsync would not repeat it. */
        if (sync_file_range(fd, next->offset, (off_t)next->size, flags) && errno != ENOSYS && errno != ESPIPE)
            return errno;
        posix_fadvise(fd, next->offset, (off_t)next->size, POSIX_FADV_DONTNEED);
    }
    return 0;
}

static void *write_all(void *context)
{
    rp_spool *spool = context;
    pthread_mutex_lock(&spool->lock);
    while (spool->full.first || !spool->closing) {
        batch *next = (batch *)rp_list_take(&spool->full);
        if (!next) {
            pthread_cond_wait(&spool->filled, &spool->lock);
            continue;
        }
        int error = spool->error;
        pthread_mutex_unlock(&spool->lock);
        if (!error) error = write_out(spool->fd, next);
        pthread_mutex_lock(&spool->lock);
        if (!spool->error) spool->error = error;
        rp_list_append(&spool->empty, &next->item);
        pthread_cond_broadcast(&spool->emptied);
    }
    pthread_mutex_unlock(&spool->lock);
    return NULL;
}

rp_spool *rp_spool_open(int fd, int fillers)
{
    rp_spool *spool = RP_NEW(rp_spool);
    *spool = (rp_spool){fd,
                        .lock = PTHREAD_MUTEX_INITIALIZER,
                        PTHREAD_COND_INITIALIZER,
                        PTHREAD_COND_INITIALIZER,
                        .allowance = (size_t)(fillers + WRITERS + 1) * RP_PACK_BUFFER,
                        lseek(fd, 0, SEEK_END)};
    if (spool->end < 0) spool->error = errno;
    while (spool->writer_count < WRITERS &&
           !pthread_create(&spool->writers[spool->writer_count], NULL, write_all, spool))
        spool->writer_count++;
    return spool->writer_count ? spool : (free(spool), NULL);
}

void rp_spool_widen(rp_spool *spool, size_t size)
{
    pthread_mutex_lock(&spool->lock);
    spool->allowance += size;
    pthread_cond_broadcast(&spool->emptied);
    pthread_mutex_unlock(&spool->lock);
}

char *rp_spool_take(rp_spool *spool)
{
    pthread_mutex_lock(&spool->lock);
    while (!spool->empty.first && spool->allowance < RP_PACK_BUFFER) pthread_cond_wait(&spool->emptied, &spool->lock);
    bool failed = spool->error;
    RP_AUTO batch *used = failed ? NULL : (batch *)rp_list_take(&spool->empty);
    if (!used && !failed) spool->allowance -= RP_PACK_BUFFER;
    pthread_mutex_unlock(&spool->lock);
    return failed ? NULL : used ? used->bytes : rp_pack_buffer();
}

off_t rp_spool_put(rp_spool *spool, char *buffer, size_t size)
{
    batch *next = RP_NEW(batch);
    *next = (batch){.bytes = buffer, (size + RP_PACK_ALIGNMENT - 1) & -RP_PACK_ALIGNMENT};
    memset(buffer + size, 0, next->size - size);
    pthread_mutex_lock(&spool->lock);
    off_t offset = next->offset = spool->end;
    spool->end += (off_t)next->size;
    rp_list_append(&spool->full, &next->item);
    pthread_cond_signal(&spool->filled);
    pthread_mutex_unlock(&spool->lock);
    return offset;
}

int rp_spool_close(rp_spool *spool)
{
    pthread_mutex_lock(&spool->lock);
    spool->closing = true;
    pthread_cond_broadcast(&spool->filled);
    pthread_mutex_unlock(&spool->lock);
    while (spool->writer_count) pthread_join(spool->writers[--spool->writer_count], NULL);
    for (batch *used; (used = (batch *)rp_list_take(&spool->empty)); free(used)) free(used->bytes);
    int error = spool->error;
    free(spool);
    return error;
}
