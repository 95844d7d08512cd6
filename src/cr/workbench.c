#include "cr/workbench.h"

#include "cr/sandbox.h"
#include "cr/swaps.h"
#include "util/file.h"
#include "util/memory.h"
#include "util/process.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdint.h>
#include <sys/wait.h>
#include <unistd.h>

static char *directory_of(int rank) { return rp_format(RP_SANDBOX_HOME "/work-%d", rank); }
static char *twins_of(int rank) { return rp_format(RP_SANDBOX_HOME "/twins-%d", rank); }

char *rp_work_path(int rank, const char *name)
{
    RP_AUTO char *directory = directory_of(rank);
    return rp_format("%s/%s", directory, name);
}

/* Old files would be taken for parts of the new image. */
static int remove_leftover(const char *path, rp_why *why)
{
    return rp_remove_tree(path) ? rp_fail(why, "cannot remove %s: %m", path) : 0;
}

int rp_work_open(int rank, const char *disk, rp_why *why)
{
    RP_AUTO char *directory = directory_of(rank), *real = disk ? rp_format("%s/work-%d.partial", disk, rank) : NULL;
    if (remove_leftover(directory, why) || (real && remove_leftover(real, why))) return -1;
    if (rp_make_directory(real ? real : directory, why)) return -1;
    return real && symlink(real, directory) ? rp_fail(why, "cannot create %s: %m", directory) : 0;
}

int rp_work_write_file(const char *path, int flags, const void *bytes, size_t size, rp_why *why)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | flags, 0600);
    if (fd < 0 || rp_write_all(fd, bytes, size)) {
        rp_close(&fd);
        return rp_fail(why, "cannot write %s: %m", path);
    }
    /* A network file system may report a failed write only now. */
    return close(fd) ? rp_fail(why, "cannot write %s: %m", path) : 0;
}

int rp_work_append(int rank, const char *name, const void *bytes, size_t size, rp_why *why)
{
    RP_AUTO char *path = rp_work_path(rank, name);
    return rp_work_write_file(path, O_APPEND, bytes, size, why);
}

int rp_work_note_twin(int rank, pid_t twin, rp_why *why)
{
    RP_AUTO char *list = twins_of(rank);
    if (!rp_work_write_file(list, O_APPEND, &twin, sizeof twin, why)) return 0;
    kill(twin, SIGKILL);
    return -1;
}

void rp_work_close(int rank)
{
    size_t size = 0;
    RP_AUTO char *directory = directory_of(rank), *list = twins_of(rank);
    RP_AUTO pid_t *twins = (pid_t *)rp_read_file(list, SIZE_MAX, &size);
    for (size_t i = 0; twins && i < size / sizeof *twins; i++)
        if (!waitpid(twins[i], NULL, WNOHANG | __WALL) && !kill(twins[i], SIGKILL)) rp_wait(twins[i]);
    char real[PATH_MAX] = "";
    if (readlink(directory, real, sizeof real - 1) > 0) rp_remove_tree(real);
    rp_remove_tree(directory);
    unlink(list);
    RP_AUTO char *swaps = rp_swaps_directory(rank);
    rp_remove_tree(swaps);
}
