#include "preload/changes.h"

#include "cr/files/written.h"
#include "cr/shield.h"
#include "util/memory.h"
#include "util/retry.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum { HELPER_STACK = 2 << 20, MEMORY_SLOTS = 4096, LINK_LIMIT = 40, WHOLE_FILE = -1 };

static const rp_journal_post *post; /* NULL outside a sandbox */
static __thread __attribute__((tls_model("initial-exec"))) bool guarded;

__attribute__((constructor)) static void find_post(void)
{
    int fd = open(RP_JOURNAL_POST, O_RDONLY | O_CLOEXEC);
    if (fd < 0) return;
    void *mapped = mmap(NULL, sizeof *post, PROT_READ, MAP_SHARED, fd, 0);
    close(fd);
    if (mapped != MAP_FAILED) post = mapped;
}

static bool is_wanted(void) { return post && !guarded; }

/* Returns whether there is a journal. That can change at any cut, so it may be asked only under the guard. */
static bool raise_guard(rp_guard *guard)
{
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &(uint64_t){RP_MASK_OF_A_CHANGE}, &guard->mask, sizeof guard->mask);
    guarded = guard->raised = true;
    return *post->generation;
}

void rp_guard_drop(rp_guard *guard)
{
    if (!guard->raised) return;
    guarded = false;
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &guard->mask, NULL, sizeof guard->mask);
}

typedef struct {
    rp_name name, target; /* a name without a path is the descriptor's own; only a rename has a target */
    bool follow;
    rp_change change;
    off_t from, to;
    off_t exposed; /* the result */
} errand;

static bool path_of(int fd, char path[PATH_MAX])
{
    char link[32];
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    ssize_t length = readlink(link, path, PATH_MAX - 1);
    path[RP_MAX(length, 0)] = '\0';
    return *path == '/';
}

/* The one path of a file that need not exist. It leaks descriptors, which only a helper can afford. */
static bool resolve(rp_name name, bool follow, char path[PATH_MAX])
{
    struct stat named;
    struct statx held; /* from the cache, which also answers for a file that another NFS client has removed */
    if (!name.path)
        return path_of(name.directory, path) && !stat(path, &named) &&
               !statx(name.directory, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_INO, &held) &&
               named.st_ino == held.stx_ino;
    char rest[PATH_MAX];
    ssize_t length = snprintf(rest, sizeof rest, "%s", name.path);
    for (int links = 0; links < LINK_LIMIT && length > 0 && length < PATH_MAX; links++) {
        for (rest[length] = '\0'; length > 1 && rest[length - 1] == '/';) rest[--length] = '\0';
        char *slash = strrchr(rest, '/'), *leaf = slash ? slash + 1 : rest;
        if (slash) *slash = '\0';
        name.directory = openat(name.directory, !slash ? "." : *rest ? rest : "/", O_PATH | O_DIRECTORY);
        if (name.directory < 0 || !path_of(name.directory, path) || strlen(path) + strlen(leaf) + 2 > PATH_MAX)
            return false;
        stpcpy(stpcpy(path + (path[1] ? strlen(path) : 0), "/"), leaf);
        if (!follow) return true;
        if ((length = readlink(path, rest, sizeof rest)) < 0) return !rp_is_io_error(errno);
    }
    return false;
}

/* Returns false if the name leads to no path. The journal is then incomplete if the cause is an I/O error. */
static bool resolve_with_retries(rp_name name, bool follow, char path[PATH_MAX])
{
    int retry_count = 0;
    do {
        errno = 0;
        if (resolve(name, follow, path)) return true;
    } while (rp_wait_for_retry(rp_is_io_error(errno), &retry_count));
    if (rp_is_io_error(errno)) rp_journal_give_up(post, name.path ? name.path : path);
    return false;
}

static int run_errand(void *context)
{
    errand *task = context;
    char path[PATH_MAX], target[PATH_MAX];
    umask(
        077); /* the helper's own; the program's may leave the owner no access, as gfortran's does for scratch files */
    if (!resolve_with_retries(task->name, task->follow, path)) return 0;
    if (!task->target.path) task->exposed = rp_journal_note(post, path, task->change, task->from, task->to);
    else if (resolve_with_retries(task->target, false, target))
        task->exposed = rp_journal_note_rename(post, path, target);
    if (task->exposed < 0) rp_journal_give_up(post, path);
    return 0;
}

/* A helper with descriptors of its own does the work, since closing any of ours would drop the program's locks on
 * that file. It has no exit signal, so the program never hears of it. */
static off_t tell(errand task)
{
    int saved = errno;
    char *stack = mmap(NULL, HELPER_STACK, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    pid_t helper = stack == MAP_FAILED ? -1 : clone(run_errand, stack + HELPER_STACK, CLONE_VM | CLONE_VFORK, &task);
    int status = 0;
    if (helper > 0) syscall(SYS_wait4, helper, &status, __WCLONE, NULL);
    if (helper < 0 || status) rp_journal_give_up(post, task.name.path ? task.name.path : "an open file");
    munmap(stack, HELPER_STACK);
    errno = saved;
    return RP_MAX(task.exposed, 0);
}

/* What the journal has been told in this generation. A slot that two threads tear matches no key. */
static struct {
    _Atomic uint64_t masked_key, value;
} memory[MEMORY_SLOTS];

static uint64_t key_of(const struct statx *file, int64_t block)
{
    uint64_t device = (uint64_t)file->stx_dev_major << 32 | file->stx_dev_minor;
    uint64_t words[] = {post->stamp, device, file->stx_ino, file->stx_nlink, block};
    return XXH3_64bits(words, sizeof words);
}

static off_t recall(uint64_t key)
{
    uint64_t value = memory[key % MEMORY_SLOTS].value;
    return (memory[key % MEMORY_SLOTS].masked_key ^ value) == key ? (off_t)value : -1;
}

static off_t remember(uint64_t key, off_t value)
{
    memory[key % MEMORY_SLOTS].value = value;
    memory[key % MEMORY_SLOTS].masked_key = key ^ value;
    return value;
}

/* It asks no server for fresh sizes or times. */
static int look_up(rp_name name, int flags, struct statx *file)
{
    int saved = errno;
    flags |= AT_STATX_DONT_SYNC | (name.path ? 0 : AT_EMPTY_PATH);
    unsigned wanted = STATX_TYPE | STATX_INO | STATX_NLINK;
    int error, retry_count = 0;
    do error = statx(name.directory, name.path ? name.path : "", flags, wanted, file) ? errno : 0;
    while (rp_wait_for_retry(rp_is_io_error(error), &retry_count));
    errno = saved;
    return error;
}

/* How much of the start of a regular file is as it was at the cut, and may have no copy yet. */
static off_t exposed_length(rp_name name, const struct statx *file)
{
    uint64_t key = key_of(file, WHOLE_FILE);
    off_t known = recall(key);
    return known >= 0 ? known : remember(key, tell((errand){name, .follow = true, RP_CHANGE_WRITE}));
}

static void preserve(rp_name name, const struct statx *file, off_t from, uint64_t size)
{
    off_t exposed = exposed_length(name, file);
    if (from < 0 || from >= exposed || !size) return;
    off_t to = from + (off_t)RP_MIN(size, (uint64_t)(exposed - from)), last = (to - 1) / RP_JOURNAL_BLOCK;
    off_t block = from / RP_JOURNAL_BLOCK;
    while (block <= last && recall(key_of(file, block)) >= 0) block++;
    if (block > last) return;
    remember(key_of(file, WHOLE_FILE), tell((errand){name, .follow = true, RP_CHANGE_WRITE, from, to}));
    while (block <= last) remember(key_of(file, block++), 0);
}

/* Has the daemon flush the file system of `fd` at each checkpoint, since the file may be closed by then. The buffer is
 * not on the stack, which may be a signal handler's. */
static void note_file_system(int fd, const struct statx *file)
{
    uint64_t key =
        key_of(&(struct statx){.stx_dev_major = file->stx_dev_major, .stx_dev_minor = file->stx_dev_minor}, 0);
    if (!file->stx_nlink || recall(key) >= 0) return;
    int saved = errno;
    char *path = mmap(NULL, PATH_MAX, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (path != MAP_FAILED) {
        if (path_of(fd, path)) rp_note_written_file_system(makedev(file->stx_dev_major, file->stx_dev_minor), path);
        munmap(path, PATH_MAX);
        remember(key, 0);
    }
    errno = saved;
}

static bool guard_file(rp_guard *guard, rp_name name, struct statx *file)
{
    if (!is_wanted() || look_up(name, 0, file) || !S_ISREG(file->stx_mode)) return false;
    bool has_journal = raise_guard(guard);
    if (!name.path) note_file_system(name.directory, file);
    return has_journal;
}

void rp_before_write(rp_guard *guard, int fd, off_t offset, uint64_t size)
{
    struct statx file;
    rp_name name = {fd, NULL};
    off_t exposed = guard_file(guard, name, &file) ? exposed_length(name, &file) : 0;
    if (exposed && offset == RP_AT_POSITION) offset = lseek(fd, 0, SEEK_CUR);
    if (exposed && offset < exposed && !(fcntl(fd, F_GETFL) & O_APPEND)) preserve(name, &file, offset, size);
}

void rp_before_edit(rp_guard *guard, int fd, off_t offset, uint64_t size)
{
    struct statx file;
    if (guard_file(guard, (rp_name){fd, NULL}, &file)) preserve((rp_name){fd, NULL}, &file, offset, size);
}

void rp_before_truncate(rp_guard *guard, rp_name name, off_t length)
{
    struct statx file;
    if (guard_file(guard, name, &file)) preserve(name, &file, length, UINT64_MAX);
}

/* An NFS client may report a file as missing that another host has created. The journal asks the server, and saves the
 * first `replaced_size` bytes of such a file. */
static void before_making(rp_guard *guard, rp_name name, bool follow, off_t replaced_size)
{
    struct statx file;
    if (is_wanted() && look_up(name, follow ? 0 : AT_SYMLINK_NOFOLLOW, &file) == ENOENT && raise_guard(guard))
        tell((errand){name, .follow = follow, RP_CHANGE_WRITE, .to = replaced_size});
}

void rp_before_create(rp_guard *guard, rp_name name) { before_making(guard, name, false, 0); }

void rp_before_open(rp_guard *guard, rp_name name, int flags)
{
    if (flags & O_CREAT) before_making(guard, name, true, flags & O_TRUNC ? INT64_MAX : 0);
    struct statx file;
    if (!(flags & (O_ACCMODE | O_TRUNC)) || !is_wanted() || look_up(name, 0, &file) || !S_ISREG(file.stx_mode) ||
        (file.stx_nlink == 1 && !(flags & O_TRUNC)) || !raise_guard(guard))
        return;
    /* Writes are remembered by file, so one under a second name would not enter that name in the journal. */
    if (file.stx_nlink > 1) tell((errand){name, .follow = true, RP_CHANGE_WRITE});
    if (flags & O_TRUNC) preserve(name, &file, 0, UINT64_MAX);
}

static bool guard_entry(rp_guard *guard, rp_name name)
{
    return is_wanted() && !look_up(name, AT_SYMLINK_NOFOLLOW, &(struct statx){0}) && raise_guard(guard);
}

void rp_before_remove(rp_guard *guard, rp_name name, bool only_directory)
{
    if (guard_entry(guard, name)) tell((errand){name, .change = only_directory ? RP_CHANGE_WRITE : RP_CHANGE_REMOVE});
}

/* The file can then be changed under a name whose entry knows nothing of its bytes. */
void rp_before_link(rp_guard *guard, rp_name old, rp_name added)
{
    rp_before_create(guard, added);
    if (guard->raised && *post->generation && *old.path) tell((errand){old, .change = RP_CHANGE_MOVE});
}

void rp_before_rename(rp_guard *guard, rp_name from, rp_name to)
{
    if (guard_entry(guard, from)) tell((errand){from, .target = to});
}

void rp_before_inventing(rp_guard *guard)
{
    if (is_wanted()) raise_guard(guard);
}

void rp_after_inventing(const rp_guard *guard, const char *path)
{
    if (guard->raised && *post->generation) tell((errand){{AT_FDCWD, path}, .change = RP_CHANGE_MADE});
}
