#include "cr/carried.h"

#include "cr/checksum.h"
#include "cr/code.h"
#include "cr/extents.h"
#include "cr/files/sealed.h"
#include "cr/sandbox.h"
#include "cr/shared_memory.h"
#include "cr/swaps.h"
#include "util/clock.h"
#include "util/file.h"
#include "util/maps.h"
#include "util/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define STAND_INS RP_SANDBOX_HOME "/carried"

/* What it is stored under. A stand-in has that name already, and any other file is known by its size and time. */
static rp_checksum name_of(const char *path, const struct stat *info)
{
    rp_checksum name;
    if (rp_path_is_under(path, STAND_INS))
        return snprintf(name.text, sizeof name.text, "%s", strrchr(path, '/') + 1), name;
    RP_AUTO char *identity = rp_format("%s %jd %" PRId64, path, (intmax_t)info->st_size, rp_timespec_ns(info->st_mtim));
    return rp_checksum_of(identity, strlen(identity));
}

static bool has_name(const char *path, const struct stat *info, const char *name)
{
    rp_checksum found = name_of(path, info);
    return !strcmp(found.text, name);
}

/* For a mapped file that cannot be opened by its path, by errno. */
static int fail_inaccessible(const char *path, rp_why *why)
{
    if (errno == ENOENT || errno == ENOTDIR) return rp_fail_with(why, RP_ERROR_RETRY, "%s is being replaced", path);
    return rp_fail(why, "cannot read %s: %m", path);
}

static int enter(rp_json *carried, const char *path, rp_why *why)
{
    struct stat info;
    if (rp_json_field(carried, path)) return 0;
    if (stat(path, &info)) return fail_inaccessible(path, why);
    rp_checksum name = name_of(path, &info);
    return rp_json_set(carried, path, (char *)name.text);
}

/* Fails with EIO both beyond the end of the mapped file and after an I/O error. Only the second can pass. */
static bool read_page(int memory, char *page, uint64_t address)
{
    enum { ATTEMPT_COUNT = 2 };
    for (int i = 0; i < ATTEMPT_COUNT; i++)
        if (pread(memory, page, RP_PAGE, (off_t)address) == (ssize_t)RP_PAGE) return true;
    return false;
}

/* A page that the process has changed is not the file's, and CRIU saves it. Unreadable pages count as beyond the file's
 * end only at the end of a mapping that is not code. */
static int copy_pages(const rp_holding *mapping, rp_extent extent, int target)
{
    RP_AUTO char *memory_path = rp_format("/proc/%d/mem", mapping->pid),
                 *table_path = rp_format("/proc/%d/pagemap", mapping->pid);
    RP_AUTO_FD int memory = open(memory_path, O_RDONLY | O_CLOEXEC), table = open(table_path, O_RDONLY | O_CLOEXEC);
    if (memory < 0 || table < 0) return -1;
    RP_AUTO char *page = rp_alloc(RP_PAGE);
    bool past_end = false;
    for (uint64_t at = extent.address, entry; at < extent.address + extent.size; at += RP_PAGE) {
        if (pread(table, &entry, sizeof entry, (off_t)(at / RP_PAGE * sizeof entry)) != sizeof entry) return -1;
        bool changed = entry >> 62 && !(entry >> 61 & 1); /* present or swapped, and not a file's page */
        off_t offset = (off_t)(mapping->offset + at - mapping->start);
        if (changed) {
            if (fallocate(target, 0, offset, (off_t)RP_PAGE)) return -1;
        } else if (!read_page(memory, page, at)) {
            if (mapping->executable && !mapping->shared) return -1;
            past_end = true;
        } else if (past_end) {
            errno = EIO;
            return -1;
        } else if (pwrite(target, page, RP_PAGE, offset) != (ssize_t)RP_PAGE) {
            return -1;
        }
    }
    return 0;
}

/* Holes stay holes, but for a last page that gives the stand-in its size. */
static int copy_mapping(const rp_holding *mapping, int target)
{
    rp_why ignored; /* the caller reports errno */
    RP_AUTO_EXTENTS rp_extents extents = {0};
    if (rp_extents_find(mapping, &extents, &ignored)) return -1;
    uint64_t copied_end = mapping->start;
    for (size_t i = 0; i < extents.count; i++) {
        if (copy_pages(mapping, extents.items[i], target)) return -1;
        copied_end = extents.items[i].address + extents.items[i].size;
    }
    off_t last_page = (off_t)(mapping->offset + mapping->end - mapping->start - RP_PAGE);
    return copied_end < mapping->end ? fallocate(target, 0, last_page, (off_t)RP_PAGE) : 0;
}

static int stat_program(pid_t pid, struct stat *info)
{
    RP_AUTO char *program = rp_format("/proc/%d/exe", pid);
    return stat(program, info);
}

static int fill_stand_in(const rp_holdings *rank, const rp_holding *first, int target)
{
    struct stat info;
    if (stat_program(first->pid, &info)) return -1;
    if (info.st_ino == first->inode) {
        RP_AUTO char *path = rp_format("/proc/%d/exe", first->pid);
        RP_AUTO_FD int program = open(path, O_RDONLY | O_CLOEXEC);
        return program < 0 ? -1 : rp_copy_range(program, 0, target, 0, info.st_size);
    }
    RP_EACH_HOLDING (held, rank)
        if (held->how == RP_HELD_MAPPED && rp_holding_is_same_object(held, first) && copy_mapping(held, target))
            return -1;
    return 0;
}

/* Gives the draft its name, unless another rank has made the same stand-in. Returns the path, to be freed. */
static char *install(char *draft, int *fd, const char *name, rp_why *why)
{
    char *path = rp_format(STAND_INS "/%s", name);
    bool failed = fchmod(*fd, 0700); /* CRIU opens it as the original was opened */
    rp_close(fd);
    if (failed || (link(draft, path) && errno != EEXIST))
        rp_explain(why, "cannot create %s: %m", path), free(path), path = NULL;
    unlink(draft);
    return path;
}

static char *make_stand_in(const rp_holdings *rank, const rp_holding *held, rp_why *why)
{
    char draft[] = STAND_INS "/draft.XXXXXX";
    rp_checksum name;
    if (rp_make_directory(STAND_INS, why)) return NULL;
    RP_AUTO_FD int fd = mkostemp(draft, O_CLOEXEC);
    if (fd >= 0 && !fill_stand_in(rank, held, fd) && !rp_checksum_file(draft, &name, why))
        return install(draft, &fd, name.text, why);
    rp_explain(why, "cannot copy %s, which has been replaced: %m", held->path);
    return unlink(draft), NULL;
}

/* What CRIU is to take the mapping for. It saves a deleted file by itself if the rank also has that open. */
static char *substitute_for(const rp_holdings *rank, const rp_holding *held, rp_json *carried, rp_why *why)
{
    bool written = false;
    RP_EACH_HOLDING (other, rank) {
        if (!rp_holding_is_same_object(other, held)) continue;
        if (other->how == RP_HELD_OPEN) return rp_format("/proc/%d/fd/%d", other->pid, other->fd);
        written |= other->writes;
    }
    if (written)
        return rp_explain(why, "it has both shared and private mappings of the deleted file %s", held->path), NULL;
    char *stand_in = make_stand_in(rank, held, why);
    return stand_in && enter(carried, stand_in, why) ? (free(stand_in), NULL) : stand_in;
}

static int replace(const rp_holdings *rank, const rp_holding *held, rp_json *carried, rp_json *known, rp_why *why)
{
    RP_AUTO char *key = rp_format("%ju %s", (uintmax_t)held->inode, held->path);
    if (!rp_json_field(known, key)) {
        RP_AUTO char *substitute = substitute_for(rank, held, carried, why);
        if (!substitute) return -1;
        rp_json_set(known, key, substitute);
    }
    RP_AUTO char *program = rp_format("/proc/%d/exe", held->pid);
    struct stat info;
    if (stat_program(held->pid, &info)) return rp_fail(why, "cannot stat %s: %m", program);
    if (info.st_ino == held->inode && rp_swaps_add(rank->rank, program, rp_json_text(known, key), why)) return -1;
    return rp_swaps_remap(rank->rank, held, rp_json_text(known, key), why);
}

/* Data that comes with the system, such as locales, is upgraded along with its code. Reprise's own code is carried as a
 * whole, mapped or not. */
static bool is_code(const rp_holding *held)
{
    if (!S_ISREG(held->type) || held->writes) return false;
    if (rp_path_is_under(held->path, RP_SANDBOX_HOME)) return rp_path_is_under(held->path, STAND_INS);
    return (held->executable && !held->shared) || rp_path_is_under(held->path, "/usr");
}

rp_json *rp_carried_save(const rp_holdings *rank, rp_why *why)
{
    RP_AUTO_JSON rp_json *carried = json_object_new_object(), *known = json_object_new_object();
    RP_EACH_HOLDING (held, rank) {
        if (held->how != RP_HELD_MAPPED || rp_holding_is_segment(held) || rp_shared_memory_covers(rank, held)) continue;
        if (rp_holding_is_memory(held) && !rp_holding_is_shmem(held)) continue;
        if (held->relinked && rp_swaps_remap(rank->rank, held, held->path, why)) return NULL;
        if (held->gone ? replace(rank, held, carried, known, why) : is_code(held) && enter(carried, held->path, why))
            return NULL;
    }
    return json_object_get(carried);
}

/* Copies `path` to `stored` through the temporary file `draft`, a template for mkostemp. */
static int copy_to_store(const char *path, const char *name, char *draft, const char *stored, rp_why *why)
{
    RP_AUTO_FD int source = open(path, O_RDONLY | O_CLOEXEC);
    if (source < 0) return fail_inaccessible(path, why);
    RP_AUTO_FD int copy = mkostemp(draft, O_CLOEXEC);
    struct stat info;
    if (copy < 0 || rp_sealed_write(source, 0, INT64_MAX, copy) || fstat(source, &info))
        return rp_fail(why, "cannot copy %s to %s: %m", path, stored);
    if (!has_name(path, &info, name)) return rp_fail_with(why, RP_ERROR_RETRY, "%s is being replaced", path);
    return rename(draft, stored) ? rp_fail(why, "cannot create %s: %m", stored) : 0;
}

/* Of all the ranks, the one that makes the marker does the work. */
static int store(const char *path, const char *name, const char *snapshot, rp_why *why)
{
    RP_AUTO char *stored = rp_code_in_store(snapshot, name), *draft = rp_code_in_store(snapshot, "draft.XXXXXX");
    RP_AUTO char *marker = rp_format("%s/files/%s.carried", snapshot, name);
    if (!access(stored, F_OK)) return 0;
    if (errno != ENOENT) return rp_fail(why, "cannot access %s: %m", stored);
    if (mknod(marker, S_IFREG | 0600, 0) && errno == EEXIST) return 0;
    int result = copy_to_store(path, name, draft, stored, why);
    unlink(draft), unlink(marker);
    return result;
}

int rp_carried_flush(const rp_json *carried, const char *snapshot, rp_why *why)
{
    RP_AUTO char *directory = rp_code_in_store(snapshot, "");
    json_object_object_foreach ((rp_json *)carried, path, name)
        if (store(path, json_object_get_string(name), snapshot, why)) return -1;
    return rp_sync_path(directory, why);
}

static off_t check(const char *stored, rp_why *why)
{
    off_t size = rp_sealed_check(stored);
    return size < 0 ? rp_fail_unreadable(why, stored) : size;
}

int rp_carried_verify(const rp_json *carried, const char *snapshot, rp_why *why)
{
    static rp_json *verified; /* most ranks have the same */
    if (!verified) verified = json_object_new_object();
    RP_JSON_VALUES (name, (rp_json *)carried) {
        RP_AUTO char *stored = rp_code_in_store(snapshot, json_object_get_string(name));
        if (!rp_json_field(verified, stored) && check(stored, why) < 0) return -1;
        rp_json_set(verified, stored, true);
    }
    return 0;
}

/* The stand-in is in memory, where zeroes would take up pages. */
static int copy_sparsely(int source, int target, off_t size)
{
    enum { BLOCK_SIZE = 64 << 10 };
    RP_AUTO char *block = rp_alloc(BLOCK_SIZE);
    for (off_t offset = 0; offset < size;) {
        ssize_t read_size = pread(source, block, RP_MIN(size - offset, BLOCK_SIZE), offset);
        if (!read_size) errno = ENODATA;
        if (read_size <= 0) return -1;
        if (!rp_is_all_zeroes(block, read_size) &&
            (lseek(target, offset, SEEK_SET) < 0 || rp_write_all(target, block, read_size)))
            return -1;
        offset += read_size;
    }
    return ftruncate(target, size);
}

static int unseal(const char *snapshot, const char *name, rp_why *why)
{
    RP_AUTO char *stored = rp_code_in_store(snapshot, name), *path = rp_format(STAND_INS "/%s", name);
    if (rp_make_directory(STAND_INS, why)) return -1;
    RP_AUTO_FD int turn = open(STAND_INS, O_RDONLY | O_CLOEXEC);
    flock(turn, LOCK_EX);
    if (!access(path, F_OK)) return 0;
    char draft[] = STAND_INS "/draft.XXXXXX";
    off_t size = check(stored, why);
    if (size < 0) return -1;
    RP_AUTO_FD int source = open(stored, O_RDONLY | O_CLOEXEC);
    if (source < 0) return rp_fail_unreadable(why, stored);
    RP_AUTO_FD int fd = mkostemp(draft, O_CLOEXEC);
    if (fd < 0 || copy_sparsely(source, fd, size)) {
        rp_explain(why, "cannot copy %s: %m", stored);
        unlink(draft);
        return -1;
    }
    RP_AUTO char *installed = install(draft, &fd, name, why);
    return installed ? 0 : -1;
}

int rp_carried_bring(const rp_json *carried, const char *snapshot, int rank, rp_why *why)
{
    json_object_object_foreach ((rp_json *)carried, path, value) {
        const char *name = json_object_get_string(value);
        RP_AUTO char *stand_in = rp_format(STAND_INS "/%s", name);
        struct stat info; /* the stand-in is right whatever keeps us from the original */
        if (!stat(path, &info) && has_name(path, &info, name)) continue;
        if (unseal(snapshot, name, why) || rp_swaps_add(rank, path, stand_in, why)) return -1;
    }
    return 0;
}
