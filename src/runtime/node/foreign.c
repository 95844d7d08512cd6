#include "runtime/node/foreign.h"

#include "runtime/loop.h"
#include "runtime/node/node.h"
#include "runtime/wire.h"
#include "util/file.h"
#include "util/maps.h"
#include "util/memory.h"
#include "util/process.h"
#include "util/singleton_guard.h"
#include "util/text.h"

#include <fnmatch.h>
#include <string.h>

#define MPI_LIBRARY_PATTERN "lib@(mpi|mpich|mpi_abi|mpi_cray|mpi_gnu*|mpi_intel*|mpi_nvidia|mpi_ibm|mpi_mt)?(-*).so*"

enum { LIBRARY_SIZE_LIMIT = 1 << 30 };

/* Most programs load MPI as they start, so scans become rarer. */
static const double FIRST_INTERVAL = 0.005, INTERVAL_GROWTH = 1.5, LONGEST_INTERVAL = 2;

static struct {
    struct event *timer;
    double interval;
    dev_t accepted_device; /* of the library that was last found to be Reprise's */
    ino_t accepted_inode;
} scans;

/* Apptainer and Singularity pass variables with these prefixes into a container even under --cleanenv. */
static const char *const name_prefixes[] = {"", "APPTAINERENV_", "SINGULARITYENV_"};

void rp_foreign_set_guard(int64_t job_size)
{
    static const char *const guard_names[] = {RP_GUARD_NAMES};
    for (size_t i = 0; i < RP_LENGTH(name_prefixes); i++) {
        for (size_t j = 0; j < RP_LENGTH(guard_names); j++) {
            RP_AUTO char *name = rp_format("%s%s", name_prefixes[i], guard_names[j]);
            const char *inherited = rp_variable(name);
            if (job_size > 1) setenv(name, RP_GUARD_VALUE, true);
            else if (inherited && !strcmp(inherited, RP_GUARD_VALUE)) unsetenv(name);
        }
        RP_AUTO char *size_name = rp_format("%s" RP_GUARD_SIZE_NAME, name_prefixes[i]);
        const char *world_size = rp_variable(RP_GUARD_SIZE_NAME);
        if (*name_prefixes[i] && world_size) setenv(size_name, world_size, true);
    }
}

/* Reprise's library is known by its contents, since it may come from another installation or a container's own path.
 * A file that cannot be read is tried again in the next scan. */
static bool is_foreign_library(pid_t pid, const rp_mapping *mapping)
{
    const char *last_slash = strrchr(mapping->path, '/');
    if (!mapping->executable || !last_slash || fnmatch(MPI_LIBRARY_PATTERN, last_slash + 1, FNM_EXTMATCH)) return false;
    if (mapping->device == scans.accepted_device && mapping->inode == scans.accepted_inode) return false;
    size_t size;
    RP_AUTO char *path = rp_format("/proc/%d/root%s", pid, mapping->path);
    RP_AUTO char *contents = rp_read_file(path, LIBRARY_SIZE_LIMIT, &size);
    if (!contents) return false;
    if (!memmem(contents, size, RP_ENV_DAEMON, strlen(RP_ENV_DAEMON))) return true;
    scans.accepted_device = mapping->device;
    scans.accepted_inode = mapping->inode;
    return false;
}

/* The path of another MPI library in the process `pid` or a descendant, to be freed, or NULL. */
static char *find_foreign_library(pid_t pid)
{
    RP_AUTO_MAPS rp_maps maps = rp_maps_read(pid);
    for (size_t i = 0; i < maps.count; i++)
        if (is_foreign_library(pid, &maps.mappings[i])) return rp_strdup(maps.mappings[i].path);
    RP_AUTO pid_t *children = rp_children_of(pid);
    char *path = NULL;
    for (const pid_t *child = children; *child && !path; child++) path = find_foreign_library(*child);
    return path;
}

static void scan_ranks(void *unused)
{
    (void)unused;
    bool any_unjoined = false;
    for (const rp_rank *rank = rp_node.ranks; rank < rp_node.ranks + rp_node.count && !rp_node.ending; rank++) {
        if (!rank->root || rank->inner || rank->finalized) continue;
        any_unjoined = true;
        RP_AUTO char *path = find_foreign_library(rank->root);
        if (!path) continue;
        rp_node_fatal(1, false,
                      "rank %d on %s has loaded %s, which is not Reprise's MPI library, so each rank would run as a "
                      "separate job; keep LD_AUDIT and REPRISE_* in its environment, bind Reprise's installation into "
                      "its container, or rebuild it with Reprise's mpicc",
                      rank->number, rp_node.host, path);
        return;
    }
    scans.interval = RP_MIN(scans.interval * INTERVAL_GROWTH, LONGEST_INTERVAL);
    if (any_unjoined) rp_timer_start(scans.timer, scans.interval);
}

void rp_foreign_start_scans(void)
{
    if (!scans.timer) scans.timer = rp_timer_new(scan_ranks, NULL);
    scans.interval = FIRST_INTERVAL;
    rp_timer_start(scans.timer, scans.interval);
}
