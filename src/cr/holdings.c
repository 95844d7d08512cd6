#include "cr/holdings.h"

#include "cr/files/places.h"
#include "util/file.h"
#include "util/maps.h"
#include "util/memory.h"

#include <errno.h>
#include <limits.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

static void add(rp_holdings *holdings, rp_holding held, const char *path)
{
    held.gone |= rp_path_is_deleted(path);
    held.path = rp_strdup(path);
    if (rp_path_is_deleted(path)) *strrchr(held.path, ' ') = '\0';
    RP_APPEND(holdings->items, holdings->count, held);
}

static int add_link(rp_holdings *holdings, rp_holding held, const char *link, rp_why *why)
{
    char path[PATH_MAX + 16] = "";
    struct stat mode, file; /* the link's own permissions show how the file was opened */
    if (readlink(link, path, sizeof path - 1) < 0 || lstat(link, &mode))
        return rp_fail(why, "cannot read %s: %m", link);
    if (stat(link, &file)) return rp_fail(why, "cannot stat %s: %m", path);
    held.device = file.st_dev, held.inode = file.st_ino, held.type = file.st_mode & S_IFMT;
    held.reads = mode.st_mode & S_IRUSR;
    held.writes = held.how == RP_HELD_OPEN && mode.st_mode & S_IWUSR;
    add(holdings, held, path);
    return 0;
}

/* Sets file->st_mode to 0 if there is no file at `path`. */
static int stat_mapped_file(const char *path, struct stat *file, rp_why *why)
{
    *file = (struct stat){0};
    if (rp_path_is_deleted(path) || !stat(path, file) || errno == ENOENT || errno == ENOTDIR) return 0;
    return rp_fail(why, "cannot stat %s: %m", path);
}

/* Returns the name in `directory` that has the inode number `inode`, or NULL with errno 0 if there is none. */
static const char *find_entry(DIR *directory, ino_t inode)
{
    errno = 0;
    for (const struct dirent *entry; (entry = readdir(directory));)
        if (entry->d_ino == inode) return entry->d_name;
    return NULL;
}

/* sem_open maps a temporary file, links it to the semaphore's name and deletes the first name. Other processes share
 * the file by its second name, so it must not be restored as a deleted one. NFS may reuse a deleted file's number. */
static int find_other_link(rp_holding *mapping, rp_why *why)
{
    RP_AUTO char *parent = rp_get_parent_directory(mapping->path);
    int is_nfs = rp_place_is_nfs(mapping->path);
    if (is_nfs) return is_nfs < 0 ? rp_fail(why, "cannot examine %s: %m", parent) : 0;
    DIR *directory = opendir(parent);
    if (!directory) return rp_check_presence(-1, parent, why);
    const char *name = find_entry(directory, mapping->inode);
    int result = !name && errno ? rp_fail(why, "cannot list %s: %m", parent) : 0;
    RP_AUTO char *path = name ? rp_format("%s%s", parent, name) : NULL;
    closedir(directory);
    if (!path) return result;
    struct stat file;
    int presence = rp_check_presence(lstat(path, &file), path, why);
    if (presence <= 0) return presence;
    if (!S_ISREG(file.st_mode) || file.st_ino != mapping->inode || file.st_dev != mapping->device) return 0;
    free(mapping->path);
    mapping->path = rp_strdup(path);
    mapping->type = S_IFREG;
    mapping->gone = false;
    mapping->relinked = true;
    return 0;
}

static int add_mappings(rp_holdings *holdings, pid_t pid, rp_why *why)
{
    RP_AUTO_MAPS rp_maps maps = rp_maps_read(pid);
    if (!maps.text) return rp_fail(why, "cannot read /proc/%d/maps: %m", pid);
    struct stat file = {0};
    for (const rp_mapping *each = maps.mappings; each < maps.mappings + maps.count; each++) {
        if (*each->path != '/') continue;
        bool is_new_path = each == maps.mappings || strcmp(each[-1].path, each->path) != 0;
        if (is_new_path && stat_mapped_file(each->path, &file, why)) return -1;
        bool gone = !file.st_mode || file.st_ino != each->inode; /* another NFS client leaves no mark */
        add(holdings,
            (rp_holding){RP_HELD_MAPPED, pid, .gone = gone, gone ? each->device : file.st_dev, each->inode,
                         gone ? 0 : file.st_mode & S_IFMT, true, each->shared && each->writable, .start = each->start,
                         each->end, each->offset, each->shared, each->executable},
            each->path);
        rp_holding *added = &holdings->items[holdings->count - 1];
        if (added->gone && added->shared && !rp_holding_is_memory(added) && find_other_link(added, why)) return -1;
    }
    return 0;
}

static int add_process(rp_holdings *holdings, pid_t pid, rp_why *why)
{
    RP_AUTO char *directory = rp_format("/proc/%d/fd", pid), *home = rp_format("/proc/%d/cwd", pid);
    RP_AUTO char **numbers = rp_list_directory(directory);
    if (!numbers) return rp_fail(why, "cannot list %s: %m", directory);
    for (char **number = numbers; *number; number++) {
        RP_AUTO char *link = rp_format("%s/%s", directory, *number);
        rp_holding descriptor = {.how = RP_HELD_OPEN, .pid = pid, .fd = (int)strtol(*number, NULL, 10)};
        if (add_link(holdings, descriptor, link, why)) return -1;
    }
    if (add_link(holdings, (rp_holding){.how = RP_HELD_AS_HOME, .pid = pid}, home, why)) return -1;
    return add_mappings(holdings, pid, why);
}

int rp_holdings_read(int rank, const rp_frozen *frozen, rp_holdings *holdings, rp_why *why)
{
    *holdings = (rp_holdings){.rank = rank};
    for (size_t i = 0; i < frozen->process_count; i++)
        if (add_process(holdings, frozen->processes[i], why)) return -1;
    return 0;
}

void rp_holdings_free(rp_holdings *holdings)
{
    RP_EACH_HOLDING (held, holdings) free(held->path);
    free(holdings->items);
    *holdings = (rp_holdings){0};
}

bool rp_holding_is_segment(const rp_holding *held) { return held->gone && !strncmp(held->path, "/SYSV", 5); }

bool rp_holding_is_memory(const rp_holding *held)
{
    return rp_holding_is_segment(held) ||
           (held->gone && (!strncmp(held->path, "/memfd:", 7) || !strcmp(held->path, "/dev/zero") ||
                           !strcmp(held->path, "/anon_hugepage") || !strcmp(held->path, "/[aio]")));
}

bool rp_holding_is_shmem(const rp_holding *held)
{
    static dev_t shmem_device;
    if (!shmem_device) {
        struct stat info;
        RP_AUTO_FD int fd = memfd_create("probe", MFD_CLOEXEC);
        if (fd < 0 || fstat(fd, &info)) return false;
        shmem_device = info.st_dev;
    }
    return held->device == shmem_device;
}

bool rp_holding_is_on_tmpfs(const rp_holding *held)
{
    char directory[PATH_MAX];
    struct stat info;
    struct statfs system;
    rp_place_above(held->path, directory);
    return !stat(directory, &info) && info.st_dev == held->device && !statfs(directory, &system) &&
           system.f_type == TMPFS_MAGIC;
}

/* On Btrfs and overlays, a mapping and a descriptor of one file show different devices. */
bool rp_holding_is_same_object(const rp_holding *one, const rp_holding *other)
{
    return one->inode == other->inode && rp_holding_is_segment(one) == rp_holding_is_segment(other) &&
           (one->device == other->device || !strcmp(one->path, other->path));
}

rp_json *rp_holders_of(const rp_neighbourhood *host, const rp_holding *held)
{
    rp_json *ranks = json_object_new_array();
    for (const rp_holdings *rank = host->all; rank < host->all + host->count; rank++) {
        bool holds = false;
        RP_EACH_HOLDING (other, rank) holds |= rp_holding_is_same_object(other, held);
        if (holds) rp_json_push(ranks, rank->rank);
    }
    return ranks;
}

int rp_holders_check(const rp_json *holders, const rp_json *present, const char *what, rp_why *why)
{
    size_t at = 0; /* both ascend */
    RP_JSON_EACH (holder, holders) {
        while (at < rp_json_length(present) && !json_object_equal(rp_json_at(present, at), holder)) at++;
        if (at == rp_json_length(present))
            return rp_fail(why, "it shares %s with rank %d, so the two must be on one host", what,
                           json_object_get_int(holder));
    }
    return 0;
}
