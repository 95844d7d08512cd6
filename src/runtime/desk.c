#include "runtime/desk.h"

#include "runtime/wire.h"
#include "util/clock.h"
#include "util/file.h"
#include "util/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define NAME "reprise-desk"

/* How long a launcher that a script has only just started may take to open its desk. */
enum { OPENING_SECONDS = 2 };

static int listen_under(const char *parent, rp_why *why)
{
    RP_AUTO char *directory = rp_format("%s/reprise.XXXXXX", parent);
    if (!mkdtemp(directory)) return rp_fail(why, "cannot create a directory in %s: %m", parent);
    RP_AUTO char *path = rp_format("%s/" NAME, directory);
    struct sockaddr_un address;
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    /* The second descriptor is what tools find, and stays open for good. */
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, rp_wire_address(path, &address)) || listen(fd, SOMAXCONN) ||
        open(path, O_PATH | O_CLOEXEC) < 0) {
        rp_explain(why, "cannot create a socket in %s: %m", parent);
        rp_close(&fd);
    }
    rp_remove_tree(directory);
    return fd;
}

int rp_desk_open(rp_why *why)
{
    const char *places[] = {"/dev/shm", getenv("TMPDIR"), "/tmp"};
    int fd = -1;
    for (size_t i = 0; i < RP_LENGTH(places) && fd < 0; i++)
        if (places[i]) fd = listen_under(places[i], why);
    return fd;
}

bool rp_peer_is_us(int socket, pid_t *pid)
{
    struct ucred peer;
    if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer})) return false;
    if (pid) *pid = peer.pid;
    return peer.uid == geteuid();
}

static int not_ours(pid_t pid, rp_why *why)
{
    return rp_fail(why, "process %d belongs to another user, and only a job's owner can act on it", pid);
}

/* The path of a launcher's socket, to be freed, or NULL. */
static char *find(pid_t pid, rp_why *why)
{
    RP_AUTO char *directory = rp_format("/proc/%d/fd", pid);
    RP_AUTO char **numbers = rp_list_directory(directory);
    if (!numbers && errno == ENOENT) return rp_explain(why, "there is no process %d on this host", pid), NULL;
    if (!numbers) return not_ours(pid, why), NULL;
    for (char **number = numbers; *number; number++) {
        char *link = rp_format("%s/%s", directory, *number), target[PATH_MAX] = "";
        if (readlink(link, target, sizeof target - 1) > 0 && strstr(target, "/" NAME " (deleted)")) return link;
        free(link);
    }
    rp_explain(why, "process %d is not a running mpirun or ompi-restart of Reprise; give the PID of one", pid);
    return NULL;
}

bool rp_desk_exists(pid_t pid)
{
    rp_why why;
    struct stat info;
    RP_AUTO char *link = find(pid, &why);
    return link && !stat(link, &info) && info.st_uid == geteuid();
}

int rp_desk_connect(pid_t pid, rp_why *why)
{
    RP_AUTO char *link = find(pid, why);
    for (double start = rp_now(); !link && !kill(pid, 0) && rp_now() - start < OPENING_SECONDS; link = find(pid, why))
        usleep(2000);
    if (!link) return -1;
    struct sockaddr_un address;
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (connect(fd, (struct sockaddr *)&address, rp_wire_address(link, &address)))
        rp_explain(why, "cannot reach process %d: %m", pid);
    else if (!rp_peer_is_us(fd, NULL)) not_ours(pid, why);
    else return fd;
    return rp_close(&fd), -1;
}
