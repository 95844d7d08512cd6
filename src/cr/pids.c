#include "cr/pids.h"

#include "cr/protobuf.h"
#include "cr/sandbox.h"
#include "util/clock.h"
#include "util/file.h"
#include "util/memory.h"

#include <errno.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum {
    SPACING_PER_RANK = 4096, /* between the ranges of a job's hosts */
    MIN_JOB_SPAN = 32768,
    RESERVED_PER_RANK = 32,
    BLOCK_SIZE = 64, /* the unit of reservation */
    MAX_ATTEMPTS = 512,
};

typedef struct {
    int block, socket;
} reservation;

static reservation *reservations;
static size_t reservation_count;

uint32_t rp_pids_draw_seed(void)
{
    uint32_t seed;
    if (getrandom(&seed, sizeof seed, GRND_NONBLOCK) == sizeof seed) return seed;
    return (uint32_t)rp_clock_ns(CLOCK_REALTIME);
}

/* An abstract socket address is exclusive across users, and the kernel frees it when its owner dies. Nothing listens on
 * the socket. Returns false if another job has the block. */
static bool reserve_block(int block)
{
    for (size_t i = 0; i < reservation_count; i++)
        if (reservations[i].block == block) return true;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int length = snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "reprise-pids-%d", block);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, offsetof(struct sockaddr_un, sun_path) + 1 + length)) {
        rp_close(&fd);
        return errno != EADDRINUSE;
    }
    RP_APPEND(reservations, reservation_count, (reservation){.block = block, .socket = fd});
    return true;
}

static void release_blocks(size_t kept_count)
{
    while (reservation_count > kept_count) rp_close(&reservations[--reservation_count].socket);
}

static bool reserve_range(pid_t first, int rank_count)
{
    for (int i = 0; i < rank_count; i++)
        if (rp_sandbox_host_has_pid(first + i)) return false;
    size_t kept_count = reservation_count;
    for (int block = first / BLOCK_SIZE; block * BLOCK_SIZE < first + rank_count * RESERVED_PER_RANK; block++) {
        if (reserve_block(block)) continue;
        release_blocks(kept_count);
        return false;
    }
    return true;
}

int rp_pids_choose_range(const rp_pid_share *share, const rp_pid_list *in_use, rp_why *why)
{
    release_blocks(0);
    for (size_t i = 0; i < in_use->count; i++) reserve_block(in_use->ids[i] / BLOCK_SIZE);

    /* A namespace's own pid_max may be higher than the host's, but a restart may be on a kernel where it is not. */
    int64_t span = RP_MAX((int64_t)share->job_size * SPACING_PER_RANK, MIN_JOB_SPAN);
    int64_t limit = RP_MIN(RP_MAX(rp_sandbox_get_host_pid_max(), span), rp_sandbox_get_pid_max());
    int64_t id_count = limit - RP_FIRST_RANK_PID;
    int64_t offset = share->seed + RP_MIN(span, id_count) * share->ranks_before / share->job_size;
    for (int64_t attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
        pid_t first = (pid_t)(RP_FIRST_RANK_PID + (offset + attempt * BLOCK_SIZE) % id_count);
        if (first + share->rank_count * RESERVED_PER_RANK <= limit && reserve_range(first, share->rank_count))
            return rp_sandbox_next_pid(first, why);
    }
    return rp_sandbox_next_pid((pid_t)(RP_FIRST_RANK_PID + offset % id_count), why);
}

/* Every field of CRIU's pstree_entry is an ID. */
int rp_pids_read_image(const char *directory, rp_pid_list *list, rp_why *why)
{
    size_t size;
    RP_AUTO char *path = rp_format("%s/pstree.img", directory);
    RP_AUTO unsigned char *image = (unsigned char *)rp_read_file(path, SIZE_MAX, &size);
    if (!image) return rp_fail(why, "cannot read %s: %m", path);
    if (size < RP_IMAGE_MAGIC_SIZE) return rp_fail(why, RP_UNKNOWN_IMAGE, path);
    uint64_t pid_max = rp_sandbox_get_pid_max();
    for (const unsigned char *at = image + RP_IMAGE_MAGIC_SIZE, *end; at < image + size;) {
        if (!rp_take_message_length(&at, image + size, &end)) return rp_fail(why, RP_UNKNOWN_IMAGE, path);
        for (uint64_t key, id; at < end;) {
            if (!rp_take_varint(&at, end, &key) || key % 8 || !rp_take_varint(&at, end, &id))
                return rp_fail(why, RP_UNKNOWN_IMAGE, path);
            if (id >= pid_max)
                return rp_fail(why,
                               "it has the process ID %ju, but kernel.pid_max is %ju here; use a host like the old",
                               (uintmax_t)id, (uintmax_t)pid_max);
            RP_APPEND(list->ids, list->count, (pid_t)id);
        }
    }
    return 0;
}

pid_t rp_pids_find_largest_gap(rp_pid_list *list)
{
    if (list->count) qsort(list->ids, list->count, sizeof *list->ids, rp_compare_ints);
    pid_t previous = 1, best_start = 2, best_size = 0;
    for (size_t i = 0; i <= list->count; i++) {
        pid_t next = i < list->count ? list->ids[i] : rp_sandbox_get_pid_max();
        if (next - previous - 1 > best_size) {
            best_start = previous + 1;
            best_size = next - best_start;
        }
        previous = RP_MAX(previous, next);
    }
    return best_start;
}
