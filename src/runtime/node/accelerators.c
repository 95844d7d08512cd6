#include "runtime/node/accelerators.h"

#include "accelerator/suspension.h"
#include "cr/image.h"
#include "cr/obstacles.h"
#include "cr/puppet.h"
#include "cr/room.h"
#include "cr/sandbox.h"
#include "runtime/node/workers.h"
#include "util/fault.h"
#include "util/file.h"
#include "util/memory.h"
#include "util/params.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/kcmp.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define RECORD_KEY "accelerator"

/* The arguments of the operation in progress. */
static struct {
    bool (*is_selected)(const rp_rank *rank);
    const rp_holdings *holdings;
    const char *snapshot;
    rp_accelerators_callback *callback;
} operation;

static char *get_record_path(const rp_rank *rank)
{
    return rp_format(RP_SANDBOX_HOME "/accelerator-%d.json", rank->number);
}

/* After any error but ENOENT, loading the record reports that error. */
static bool has_record(const rp_rank *rank)
{
    if (!rp_node.checkpointable) return false;
    RP_AUTO char *path = get_record_path(rank);
    return access(path, F_OK) == 0 || errno != ENOENT;
}

static rp_json *load_record(const rp_rank *rank, rp_why *why)
{
    RP_AUTO char *path = get_record_path(rank);
    return rp_json_load(path, why);
}

static int store_record(const rp_rank *rank, rp_json *record, rp_why *why)
{
    RP_AUTO char *path = get_record_path(rank);
    return rp_json_store(path, record, why);
}

static int remove_record(const rp_rank *rank, rp_why *why)
{
    RP_AUTO char *path = get_record_path(rank);
    return unlink(path) == 0 || errno == ENOENT ? 0 : rp_fail(why, "cannot remove %s: %m", path);
}

static const char *find_driver_path(const rp_holdings *holdings, pid_t pid)
{
    RP_EACH_HOLDING (held, holdings)
        if (held->pid == pid && held->how == RP_HELD_MAPPED && rp_accelerator_is_driver_library(held->path))
            return held->path;
    return NULL;
}

/* Returns a record with "driver_path" and "processes", or NULL if no process has GPU state. */
static rp_json *find_gpu_processes(const rp_holdings *holdings)
{
    rp_json *record = NULL;
    pid_t last_pid = 0; /* the holdings of one process are adjacent */
    RP_EACH_HOLDING (held, holdings) {
        if (held->pid == last_pid || held->how != RP_HELD_OPEN || !rp_accelerator_is_control_device(held->path))
            continue;
        last_pid = held->pid;
        const char *driver_path = find_driver_path(holdings, held->pid);
        if (!driver_path) continue;
        if (!record) {
            record = json_object_new_object();
            rp_json_set(record, "driver_path", driver_path);
            rp_json_set(record, "processes", json_object_new_array());
        }
        rp_json_push(rp_json_field(record, "processes"), held->pid);
    }
    return record;
}

bool rp_accelerators_are_used(const rp_holdings *holdings)
{
    RP_AUTO_JSON rp_json *record = find_gpu_processes(holdings);
    return record != NULL;
}

/* A file of the program's may have a name like a device's, but is not in the directory of the control device. */
static bool is_gpu_device(const rp_holding *held, const rp_holdings *holdings)
{
    if (held->how == RP_HELD_AS_HOME || !rp_accelerator_is_device(held->path)) return false;
    RP_AUTO char *directory = rp_get_parent_directory(held->path);
    RP_EACH_HOLDING (other, holdings)
        if (rp_accelerator_is_control_device(other->path) && basename(other->path) == other->path + strlen(directory) &&
            strncmp(other->path, directory, strlen(directory)) == 0)
            return true;
    return false;
}

static bool is_shared(int kind, pid_t first, pid_t second, int fd)
{
    return syscall(SYS_kcmp, first, second, kind, fd, fd) == 0;
}

/* Whether the process at `index` has every descriptor of the control device from an earlier one, as after a fork. Its
 * memory and its descriptor table must be its own, which they are not between vfork and exec. */
static bool has_only_inherited_devices(const rp_frozen *frozen, size_t index, const rp_holdings *holdings)
{
    pid_t pid = frozen->processes[index];
    for (size_t i = 0; i < index; i++)
        if (is_shared(KCMP_VM, frozen->processes[i], pid, 0) || is_shared(KCMP_FILES, frozen->processes[i], pid, 0))
            return false;
    bool has_device = false;
    RP_EACH_HOLDING (held, holdings) {
        if (held->pid != pid || held->how != RP_HELD_OPEN || !rp_accelerator_is_control_device(held->path)) continue;
        size_t owner = 0;
        while (owner < index && !is_shared(KCMP_FILE, frozen->processes[owner], pid, held->fd)) owner++;
        if (owner == index) return false;
        has_device = true;
    }
    return has_device && find_driver_path(holdings, pid);
}

/* An eventfd keeps the number of the descriptor taken. Returns minus an errno on failure. */
static long replace_descriptor(pid_t pid, int fd)
{
    long placeholder = rp_call_in(pid, SYS_eventfd2, 0, 0, 0);
    if (placeholder < 0) return placeholder;
    long result = rp_call_in(pid, SYS_dup3, placeholder, fd, O_CLOEXEC);
    rp_call_in(pid, SYS_close, placeholder, 0, 0);
    return result;
}

/* The driver refuses all calls in a forked child, so that cannot notice. */
static int release_inherited_devices(pid_t pid, const rp_holdings *holdings, rp_why *why)
{
    RP_EACH_HOLDING (held, holdings) {
        if (held->pid != pid || !is_gpu_device(held, holdings)) continue;
        long result = held->how == RP_HELD_OPEN ? replace_descriptor(pid, held->fd)
                                                : rp_call_in(pid, SYS_munmap, held->start, held->end - held->start, 0);
        if (result < 0)
            return rp_fail(why, "cannot release %s in process %d: %s", held->path, pid, strerror((int)-result));
    }
    return 0;
}

int rp_accelerators_prepare(const rp_rank *rank, const rp_holdings *holdings, rp_why *why)
{
    RP_AUTO rp_holding *items = rp_zalloc(holdings->count, sizeof *items);
    rp_holdings other_holdings = {.rank = holdings->rank, .items = items};
    RP_EACH_HOLDING (held, holdings)
        if (!is_gpu_device(held, holdings)) items[other_holdings.count++] = *held;
    if (rp_obstacles_clear(&other_holdings, &rank->frozen, why)) return -1;
    /* Children come first, while their parents still have the descriptors to compare with. */
    for (size_t i = rank->frozen.process_count; i-- > 1;)
        if (has_only_inherited_devices(&rank->frozen, i, holdings) &&
            release_inherited_devices(rank->frozen.processes[i], holdings, why))
            return -1;
    return 0;
}

static bool needs_suspension(const rp_rank *rank)
{
    return operation.is_selected(rank) && rp_accelerators_are_used(&operation.holdings[rp_seat_of(rank)]);
}

static int inspect_rank(rp_rank *rank, rp_why *why)
{
    RP_AUTO_JSON rp_json *record = find_gpu_processes(&operation.holdings[rp_seat_of(rank)]);
    return rp_accelerator_inspect(record, why) ? -1 : store_record(rank, record, why);
}

static int suspend_rank(rp_rank *rank, rp_why *why)
{
    RP_AUTO_JSON rp_json *record = load_record(rank, why);
    if (!record || rp_accelerator_suspend(record, (int)RP_MIN(rp_params.accelerator_lock_timeout, INT_MAX), why))
        return -1;
    return rp_fault("accelerator-suspended", why);
}

static int check_host_memory(rp_why *why)
{
    int64_t needed_bytes = 0;
    for (const rp_rank *rank = rp_node.ranks; rank < rp_node.ranks + rp_node.count; rank++) {
        if (!needs_suspension(rank)) continue;
        RP_AUTO_JSON rp_json *record = load_record(rank, why);
        if (!record) return -1;
        RP_JSON_EACH (gpu, rp_json_field(record, "gpus")) needed_bytes += rp_json_int(gpu, "bytes");
    }
    int64_t available_bytes = rp_memory_room();
    if (needed_bytes < available_bytes / 10 * 9) return 0;
    return rp_fail(why,
                   "on %s, the ranks' %" PRId64 " MiB of GPU memory must pass through host memory, of which %" PRId64
                   " MiB are available; give the job more memory",
                   rp_node.host, needed_bytes >> 20, available_bytes >> 20);
}

static void on_inspected(const rp_why *failure)
{
    rp_why why;
    if (!failure && check_host_memory(&why)) failure = &why;
    if (failure) operation.callback(failure);
    else rp_workers_run(&(rp_batch){.concerns = needs_suspension, .run = suspend_rank, .done = operation.callback});
}

void rp_accelerators_suspend(bool (*is_selected)(const rp_rank *rank), const rp_holdings *holdings,
                             rp_accelerators_callback *callback)
{
    operation.is_selected = is_selected;
    operation.holdings = holdings;
    operation.callback = callback;
    rp_workers_run(&(rp_batch){.concerns = needs_suspension, .run = inspect_rank, .done = on_inspected});
}

int rp_accelerators_add_record(const rp_rank *rank, rp_json *image_record, rp_why *why)
{
    if (!has_record(rank)) return 0;
    rp_json *record = load_record(rank, why);
    if (!record) return -1;
    rp_json_set(image_record, RECORD_KEY, record);
    return 0;
}

static bool is_vacant(const rp_rank *rank) { return rank->vacant; }

/* A record may be left from an earlier time at which the rank was on this host. */
static int assign_rank(rp_rank *rank, rp_why *why)
{
    RP_AUTO_JSON rp_json *image_record = rp_image_load(operation.snapshot, rank->number, why);
    if (!image_record || remove_record(rank, why)) return -1;
    rp_json *record = rp_json_field(image_record, RECORD_KEY);
    if (!record) return 0;
    return rp_accelerator_assign_gpus(record, why) ? -1 : store_record(rank, record, why);
}

static int check_device_memory(rp_why *why)
{
    RP_AUTO_JSON rp_json *needed_by_uuid = json_object_new_object();
    for (const rp_rank *rank = rp_node.ranks; rank < rp_node.ranks + rp_node.count; rank++) {
        if (!rank->vacant || !has_record(rank)) continue;
        RP_AUTO_JSON rp_json *record = load_record(rank, why);
        if (!record) return -1;
        RP_JSON_EACH (gpu, rp_json_field(record, "gpus")) {
            const char *uuid = rp_json_text(gpu, "new_uuid");
            int64_t needed_bytes = rp_json_int(needed_by_uuid, uuid) + rp_json_int(gpu, "bytes");
            rp_json_set(needed_by_uuid, uuid, needed_bytes);
            if (needed_bytes > rp_json_int(gpu, "free_bytes"))
                return rp_fail(why,
                               "rank %d on %s: the job needs %" PRId64 " MiB on %s, which has %" PRId64
                               " MiB free; restart on a GPU that is not in use",
                               rank->number, rp_node.host, needed_bytes >> 20, uuid,
                               rp_json_int(gpu, "free_bytes") >> 20);
        }
    }
    return 0;
}

static void on_assigned(const rp_why *failure)
{
    rp_why why;
    if (!failure && check_device_memory(&why)) failure = &why;
    operation.callback(failure);
}

void rp_accelerators_assign(const char *snapshot, rp_accelerators_callback *callback)
{
    operation.snapshot = snapshot;
    operation.callback = callback;
    rp_workers_run(&(rp_batch){.concerns = is_vacant, .run = assign_rank, .done = on_assigned});
}

static int resume_rank(rp_rank *rank, rp_why *why)
{
    RP_AUTO_JSON rp_json *record = load_record(rank, why);
    return !record || rp_accelerator_resume(record, why) ? -1 : remove_record(rank, why);
}

void rp_accelerators_resume(rp_accelerators_callback *callback)
{
    rp_workers_run(&(rp_batch){.concerns = has_record, .run = resume_rank, .done = callback});
}
