#include "cr/obstacles.h"

#include "cr/puppet.h"
#include "util/file.h"
#include "util/memory.h"
#include "util/params.h"
#include "util/process.h"
#include "util/text.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <linux/major.h>
#include <linux/sockios.h>
#include <netdb.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/un.h>
#include <unistd.h>

static int refuse_device(const rp_holding *held, rp_why *why)
{
    struct stat info;
    unsigned kind = stat(held->path, &info) ? 0 : major(info.st_rdev);
    if (S_ISCHR(held->type) && (kind == MEM_MAJOR || kind == TTYAUX_MAJOR || rp_path_is_under(held->path, "/dev/pts")))
        return 0;
    return rp_fail(why, "it has the device %s %s, which no snapshot can hold", held->path,
                   held->how == RP_HELD_OPEN ? "open" : "mapped");
}

static int option_of(int socket, int name)
{
    int value = 0;
    getsockopt(socket, SOL_SOCKET, name, &value, &(socklen_t){sizeof value});
    return value;
}

static bool reconnects(const char *path)
{
    RP_AUTO char *patterns = rp_strdup(rp_params.crs_reconnecting_sockets);
    for (char *rest = patterns; rest;)
        if (!fnmatch(rp_trim(strsep(&rest, ",")), path, 0)) return true;
    return false;
}

/* Whether a question is on its way, or the answer is awaited or unread. */
static bool is_in_use(const rp_holding *held, int socket, const rp_frozen *frozen)
{
    int unread = 0, unsent = 0;
    ioctl(socket, FIONREAD, &unread), ioctl(socket, SIOCOUTQ, &unsent);
    for (const rp_frozen_thread *thread = frozen->threads; thread < frozen->threads + frozen->thread_count; thread++)
        unread |= rp_registers_awaited_descriptor(&thread->registers, thread->id) == held->fd;
    return unread || unsent;
}

/* A socket that is connected to nothing takes its place. */
static int disconnect(const rp_holding *held, int type, rp_why *why)
{
    long closes = rp_call_in(held->pid, SYS_fcntl, held->fd, F_GETFD, 0);
    long fresh = rp_call_in(held->pid, SYS_socket, AF_UNIX, type, 0), result = fresh;
    if (fresh >= 0) {
        result = rp_call_in(held->pid, SYS_dup3, fresh, held->fd, closes ? O_CLOEXEC : 0);
        rp_call_in(held->pid, SYS_close, fresh, 0, 0);
    }
    return result < 0 ? rp_fail(why, "cannot close its descriptor %d: %s", held->fd, strerror((int)-result)) : 0;
}

static int clear_socket(const rp_holding *held, const rp_frozen *frozen, rp_why *why)
{
    RP_AUTO_FD int socket = rp_descriptor_of(held->pid, held->fd);
    struct sockaddr_storage peer = {0};
    socklen_t size = sizeof peer;
    if (getpeername(socket, (struct sockaddr *)&peer, &size)) return 0;
    int type = option_of(socket, SO_TYPE);
    char host[NI_MAXHOST], port[NI_MAXSERV], *path = ((struct sockaddr_un *)&peer)->sun_path;
    if (peer.ss_family != AF_UNIX)
        return type == SOCK_DGRAM || getnameinfo((struct sockaddr *)&peer, size, host, sizeof host, port, sizeof port,
                                                 NI_NUMERICHOST | NI_NUMERICSERV)
                   ? 0
                   : rp_fail(why, "it has a connection to %s port %s, which no snapshot can hold", host, port);
    struct ucred owner = {0}; /* a process outside the sandbox has no PID here */
    getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &owner, &(socklen_t){sizeof owner});
    if (owner.pid || (!*path && !path[1])) return 0;
    if (!*path) *path = '@';
    if (!reconnects(path))
        return type == SOCK_DGRAM ? 0 : rp_fail(why, "it has a connection to %s, which no snapshot can hold", path);
    if (type != SOCK_DGRAM && is_in_use(held, socket, frozen))
        return rp_fail_with(why, RP_ERROR_RETRY, "it is waiting for an answer from %s", path);
    return disconnect(held, type, why);
}

/* CRIU opens files before it makes threads. Such a file is usually open for a moment, to name a thread. */
static int refuse_thread_file(const rp_holding *held, rp_why *why)
{
    if (fnmatch("/proc/*/task/*", held->path, 0) != 0) return 0;
    RP_AUTO char *of_leader = rp_format("/proc/%d/task/%d", held->pid, held->pid);
    return rp_path_is_under(held->path, of_leader) ? 0
                                                   : rp_fail_with(why, RP_ERROR_RETRY, "it has %s open", held->path);
}

static int refuse_kernel_object(const rp_holding *held, rp_why *why)
{
    static const struct {
        const char *path, *name;
    } kinds[] = {{"anon_inode:[io_uring]", "an io_uring"},
                 {"anon_inode:[userfaultfd]", "a userfaultfd"},
                 {"anon_inode:[perf_event]", "a perf_event counter"}};
    for (size_t i = 0; i < RP_LENGTH(kinds); i++)
        if (!strcmp(held->path, kinds[i].path))
            return rp_fail_with(why, RP_ERROR_UNSUPPORTED,
                                "it has %s open as descriptor %d, which no snapshot can hold", kinds[i].name, held->fd);
    return 0;
}

/* They end some time after their ring has been closed. */
static int refuse_io_workers(pid_t pid, rp_why *why)
{
    RP_AUTO pid_t *threads = rp_threads_of(pid);
    for (const pid_t *thread = threads; *thread; thread++)
        if (rp_thread_is_io_worker(*thread))
            return rp_fail_with(why, RP_ERROR_RETRY, "it has the io_uring thread %d, which no snapshot can hold",
                                *thread);
    return 0;
}

int rp_obstacles_clear(const rp_holdings *rank, const rp_frozen *frozen, rp_why *why)
{
    RP_EACH_HOLDING (held, rank)
        if (refuse_kernel_object(held, why) || refuse_thread_file(held, why)) return -1;
    for (size_t i = 0; i < frozen->process_count; i++)
        if (refuse_io_workers(frozen->processes[i], why)) return -1;
    RP_EACH_HOLDING (held, rank)
        if (S_ISCHR(held->type) || S_ISBLK(held->type)
                ? refuse_device(held, why)
                : S_ISSOCK(held->type) && held->how == RP_HELD_OPEN && clear_socket(held, frozen, why))
            return -1;
    return 0;
}

int rp_obstacles_to_moving(const rp_holdings *rank, rp_why *why)
{
    RP_EACH_HOLDING (held, rank) {
        RP_AUTO char *name = rp_format("fdinfo/%d", held->fd);
        RP_AUTO char *details = held->how == RP_HELD_OPEN ? rp_proc_read(held->pid, name) : NULL;
        if (held->how == RP_HELD_OPEN && !details) return rp_fail(why, "cannot read /proc/%d/%s: %m", held->pid, name);
        if (details && strstr(details, "\nlock:"))
            return rp_fail(why, "it holds a lock on %s; move it by a checkpoint and a restart", held->path);
    }
    return 0;
}

/* Notes in `object` that `rank` holds it, and fails if that makes it deleted, written and shared. */
static int note_holder(rp_json *object, int rank, const rp_holding *held, rp_why *why)
{
    if (!rp_json_field(object, "owner")) rp_json_set(object, "owner", rank);
    if (rp_json_int(object, "owner") != rank) rp_json_set(object, "other", rank);
    if (held->writes) rp_json_set(object, "written", true);
    if (!rp_json_field(object, "other") || !rp_json_int(object, "written")) return 0;
    return rp_fail(why, "ranks %d and %d share %s, and each would be restarted with a copy of its own",
                   (int)rp_json_int(object, "owner"), (int)rp_json_int(object, "other"), held->path);
}

/* The first pass enters the objects that some rank holds without a name, and the second finds all their holders. The
 * two keys are those of rp_holding_is_same_object. */
int rp_obstacles_between(const rp_holdings *ranks, int count, rp_why *why)
{
    RP_AUTO_JSON rp_json *objects = json_object_new_object();
    for (int checking = 0; checking < 2; checking++) {
        for (const rp_holdings *rank = ranks; rank < ranks + count; rank++) {
            RP_EACH_HOLDING (held, rank) {
                if ((!checking && !held->gone) || rp_holding_is_segment(held)) continue;
                RP_AUTO char *by_path = rp_format("%ju %s", (uintmax_t)held->inode, held->path);
                RP_AUTO char *by_device = rp_format("%ju %ju", (uintmax_t)held->inode, (uintmax_t)held->device);
                const char *keys[] = {by_path, by_device};
                for (size_t i = 0; i < RP_LENGTH(keys); i++) {
                    rp_json *object = rp_json_field(objects, keys[i]);
                    if (!checking && !object) rp_json_set(objects, keys[i], json_object_new_object());
                    if (checking && object && note_holder(object, rank->rank, held, why)) return -1;
                }
            }
        }
        if (!json_object_object_length(objects)) break;
    }
    return 0;
}
