#include "cr/claim.h"

#include "cr/files/owner.h"
#include "cr/files/places.h"
#include "util/clock.h"
#include "util/file.h"
#include "util/memory.h"
#include "util/nfs.h"
#include "util/params.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#define RELEASED "released"

enum { POLL_US = 100000 };

/* What a launcher that is taking a claim knows. */
typedef struct {
    const char *store, *claims_path, *lock_path;
    const char *kernel; /* the boot ID and a newline: the same for all that share a kernel, and so its locks */
    struct utsname host;
    int lock_errno; /* 0 if the launcher has the file lock */
} claimant;

static int fail_busy(const char *store, const char *claim_path, rp_why *why)
{
    RP_AUTO char *text = rp_read_file(claim_path, PATH_MAX, NULL);
    const char *owner = text ? strchr(text, '\n') : NULL;
    return rp_fail_with(why, RP_ERROR_BUSY, "the snapshot directory %s is in use by a running job%s", store,
                        owner ? owner + 1 : "");
}

static int read_heartbeat(const char *claim_path, int64_t *time_ns, rp_why *why)
{
    struct stat info;
    if (rp_revalidate_attributes(AT_FDCWD, claim_path) || stat(claim_path, &info))
        return rp_fail(why, "cannot examine %s: %m", claim_path);
    *time_ns = rp_timespec_ns(info.st_mtim);
    return 0;
}

/* Waits until the claim is touched, or has not been for errmgr_host_timeout by the file system's clock. Returns 1 if it
 * is touched, 0 if it is not, or -1. */
static int wait_for_heartbeat(const claimant *self, const char *claim_path, rp_why *why)
{
    struct stat now;
    int64_t first_ns, latest_ns;
    if (read_heartbeat(claim_path, &first_ns, why)) return -1;
    double age = 0;
    if (!rp_probe_directory(self->claims_path, &now))
        age = (double)(rp_timespec_ns(now.st_mtim) - first_ns) / RP_SECOND;
    for (double end = rp_now() + rp_params.errmgr_host_timeout - RP_MAX(age, 0); rp_now() < end; usleep(POLL_US)) {
        if (read_heartbeat(claim_path, &latest_ns, why)) return -1;
        if (latest_ns != first_ns) return 1;
    }
    return 0;
}

/* Returns 1 if the launcher of the claim at `claim_path` lives, 0 if it does not, or -1. A lock that is held proves
 * that only on the same host, and one that is free proves the opposite only there. */
static int is_owner_alive(const claimant *self, const char *claim_path, rp_why *why)
{
    RP_AUTO char *text = rp_read_file(claim_path, PATH_MAX, NULL);
    if (!text) return rp_fail(why, "cannot read %s: %m", claim_path);
    if (!strcmp(text, RELEASED)) return 0;
    RP_AUTO char *host_pattern = rp_format("* on %s)", self->host.nodename);
    bool has_same_kernel = !strncmp(text, self->kernel, strlen(self->kernel));
    if (has_same_kernel && !self->lock_errno) return 0;
    if (has_same_kernel && self->lock_errno == EWOULDBLOCK && !fnmatch(host_pattern, text, 0)) return 1;
    int is_alive = wait_for_heartbeat(self, claim_path, why);
    if (!is_alive && rp_place_is_nfs(claim_path) > 0 && strchr(text, '\n'))
        rp_say("the last launcher%s has been silent for %g s, so this one takes over; if that host is down, an NFSv4 "
               "server may withhold its files until its lease expires, usually after 90 s",
               strchr(text, '\n') + 1, rp_params.errmgr_host_timeout);
    return is_alive;
}

static int open_lock(rp_claim *claim, claimant *self, rp_why *why)
{
    rp_close(&claim->lock);
    claim->lock = access(self->store, W_OK) ? -1 : open(self->lock_path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (claim->lock < 0) return rp_fail(why, "cannot write to the snapshot directory %s: %m", self->store);
    self->lock_errno = flock(claim->lock, LOCK_EX | LOCK_NB) ? errno : 0;
    return 0;
}

/* A dead host's lock would make a later launcher on this host take us for alive. */
static int replace_lock(rp_claim *claim, claimant *self, rp_why *why)
{
    rp_close(&claim->lock);
    return unlink(self->lock_path) ? rp_fail(why, "cannot remove %s: %m", self->lock_path)
                                   : open_lock(claim, self, why);
}

/* Old claims stay, so that no number is given out twice. */
static int add_claim(rp_claim *claim, claimant *self, rp_why *why)
{
    int last;
    if (open_lock(claim, self, why) || rp_make_directory(self->claims_path, why) ||
        rp_find_highest_number(self->claims_path, &last, why))
        return -1;
    RP_AUTO char *previous = rp_format("%s/%d", self->claims_path, last),
                 *own = rp_format("%s/%d", self->claims_path, last + 1);
    bool is_locked = self->lock_errno == EWOULDBLOCK;
    int is_alive = is_locked && rp_place_is_local(self->lock_path) ? 1
                   : last < 0                                      ? 0
                                                                   : is_owner_alive(self, previous, why);
    if (is_alive) return is_alive < 0 ? -1 : fail_busy(self->store, previous, why);
    claim->file = open(own, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (claim->file < 0 && errno == EEXIST) return fail_busy(self->store, own, why);
    if (claim->file < 0) return rp_fail(why, "cannot write to the snapshot directory %s: %m", self->store);
    RP_AUTO char *text = rp_format("%s (process %d on %s)", self->kernel, getpid(), self->host.nodename);
    if (!rp_write_all(claim->file, text, strlen(text))) fsync(claim->file); /* a full disk must not stop a restart */
    claim->successor = rp_format("%s/%d", self->claims_path, last + 2);
    return is_locked ? replace_lock(claim, self, why) : 0;
}

/* A user may be given a directory that is root's, as a volume is, but root keeps out of those of users. */
static int check_owner(const claimant *self, rp_why *why)
{
    int is_foreign = geteuid() ? 0 : rp_belongs_to_another_user(self->store, why);
    if (!is_foreign) is_foreign = rp_belongs_to_another_user(self->lock_path, why);
    if (is_foreign <= 0) return is_foreign;
    return rp_fail(why, "the snapshot directory %s belongs to another user", self->store);
}

int rp_claim_take(rp_claim *claim, const char *store, rp_why *why)
{
    RP_AUTO char *lock_path = rp_format("%s/lock", store), *claims_path = rp_format("%s/claims", store);
    RP_AUTO char *kernel = rp_read_file("/proc/sys/kernel/random/boot_id", PATH_MAX, NULL);
    claimant self = {
        .store = store, .claims_path = claims_path, .lock_path = lock_path, .kernel = kernel ? kernel : "unknown\n"};
    uname(&self.host);
    if (rp_make_directory(store, why) || check_owner(&self, why)) return -1;
    if (!add_claim(claim, &self, why)) return 0;
    rp_claim_release(claim);
    return -1;
}

int rp_claim_renew(const rp_claim *claim, const char *store, rp_why *why)
{
    futimens(claim->file, NULL);
    if (rp_revalidate_parents(claim->successor)) return rp_fail(why, "cannot examine %s: %m", claim->successor);
    int has_successor = rp_path_exists(claim->successor, why);
    if (has_successor <= 0) return has_successor;
    return rp_fail_with(why, RP_ERROR_BUSY, "another launcher has taken over %s, since this one was silent", store);
}

void rp_claim_release(rp_claim *claim)
{
    if (claim->file >= 0 && pwrite(claim->file, RELEASED, sizeof RELEASED, 0) > 0) fsync(claim->file);
    rp_close(&claim->file);
    rp_close(&claim->lock);
}

int rp_claim_mark(const rp_claim *claim, const char *mark, rp_why *why)
{
    if (pwrite(claim->lock, mark, strlen(mark), 0) == (ssize_t)strlen(mark) && !fsync(claim->lock)) return 0;
    return rp_fail(why, "cannot write to the snapshot directory: %m");
}

int rp_claim_has_mark(const char *store, const char *mark, rp_why *why)
{
    RP_AUTO char *path = rp_format("%s/lock", store);
    RP_AUTO char *text = rp_revalidate_parents(path) ? NULL : rp_read_file(path, PATH_MAX, NULL);
    if (!text) return rp_is_io_error(errno) ? rp_fail(why, "cannot read %s: %m", path) : 0;
    return !strcmp(text, mark);
}

static char *get_stopped_path(const char *store) { return rp_format("%s/claims/stopped", store); }

int rp_claim_set_stopped(const char *store, bool is_stopped, rp_why *why)
{
    RP_AUTO char *path = get_stopped_path(store), *claims_path = rp_format("%s/claims", store);
    if (is_stopped) return mknod(path, S_IFREG | 0600, 0) ? rp_fail(why, "cannot create %s: %m", path) : 0;
    if (unlink(path) && errno != ENOENT) return rp_fail(why, "cannot remove %s: %m", path);
    return rp_sync_path(claims_path, why);
}

int rp_claim_is_stopped(const char *store, rp_why *why)
{
    RP_AUTO char *path = get_stopped_path(store);
    return rp_revalidate_parents(path) ? rp_fail(why, "cannot examine %s: %m", path) : rp_path_exists(path, why);
}
