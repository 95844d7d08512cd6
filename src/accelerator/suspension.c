#include "accelerator/suspension.h"

#include "accelerator/detection.h"
#include "util/process.h"

#include <string.h>

static const rp_device_checkpoint_ops *const driver = &rp_cuda_checkpoint_ops;

bool rp_accelerator_is_driver_library(const char *path)
{
    return strncmp(basename(path), driver->library_prefix, strlen(driver->library_prefix)) == 0;
}

bool rp_accelerator_is_control_device(const char *path) { return strcmp(basename(path), driver->control_device) == 0; }

bool rp_accelerator_is_device(const char *path)
{
    return strncmp(basename(path), driver->device_prefix, strlen(driver->device_prefix)) == 0;
}

/* A rank may have found the library through a search path of its own, and another host may have it elsewhere. */
static int load_driver(const rp_json *record, rp_why *why)
{
    if (driver->load_driver(rp_json_text(record, "driver_path"), why) == 0) return 0;
    return why->code == RP_ERROR_UNSUPPORTED ? -1 : driver->load_driver(NULL, why);
}

static pid_t get_pid(rp_json *process) { return json_object_get_int(process); }

static int add_gpu_usage(rp_json *gpus, const rp_gpu *gpu, const rp_json *processes, rp_why *why)
{
    int64_t total_bytes = 0;
    RP_JSON_EACH (process, processes) {
        int64_t bytes;
        if (driver->get_used_bytes(gpu, get_pid(process), &bytes, why)) return -1;
        total_bytes += bytes;
    }
    rp_json *usage = json_object_new_object();
    rp_json_set(usage, "uuid", gpu->uuid);
    rp_json_set(usage, "model", gpu->model);
    rp_json_set(usage, "bytes", total_bytes);
    rp_json_push(gpus, usage);
    return 0;
}

int rp_accelerator_inspect(rp_json *record, rp_why *why)
{
    const rp_json *processes = rp_json_field(record, "processes");
    rp_gpu_inventory inventory;
    if (load_driver(record, why) || driver->read_inventory(&inventory, why)) return -1;
    RP_JSON_EACH (process, processes)
        if (driver->check_process(get_pid(process), why)) return -1;
    rp_json *gpus = json_object_new_array();
    rp_json_set(record, "driver_version", inventory.driver_version);
    rp_json_set(record, "gpus", gpus);
    for (int i = 0; i < inventory.gpu_count; i++)
        if (add_gpu_usage(gpus, &inventory.gpus[i], processes, why)) return -1;
    return 0;
}

/* A process may have changed since it was inspected, and cannot once it is locked. */
int rp_accelerator_suspend(const rp_json *record, int lock_timeout_seconds, rp_why *why)
{
    const rp_json *processes = rp_json_field(record, "processes");
    if (load_driver(record, why)) return -1;
    RP_JSON_EACH (process, processes)
        if (driver->lock_process(get_pid(process), lock_timeout_seconds, why) ||
            driver->check_process(get_pid(process), why))
            return -1;
    RP_JSON_EACH (process, processes)
        if (driver->suspend_process(get_pid(process), why))
            return rp_fail_with_prefix(why, "cannot save the GPU state of process %d: ", get_pid(process));
    return 0;
}

/* Gives each of `gpus` that has no GPU yet the first unassigned one whose UUID, or else whose model, is the same. */
static int assign_matching_gpus(const rp_json *gpus, const rp_gpu_inventory *inventory, bool by_uuid, bool *is_assigned,
                                rp_why *why)
{
    RP_JSON_EACH (old_gpu, gpus) {
        for (int i = 0; i < inventory->gpu_count && !rp_json_field(old_gpu, "new_uuid"); i++) {
            const rp_gpu *gpu = &inventory->gpus[i];
            if (is_assigned[i] ||
                strcmp(by_uuid ? gpu->uuid : gpu->model, rp_json_text(old_gpu, by_uuid ? "uuid" : "model")) != 0)
                continue;
            int64_t free_bytes;
            if (driver->get_free_bytes(gpu, &free_bytes, why)) return -1;
            is_assigned[i] = true;
            rp_json_set(old_gpu, "new_uuid", gpu->uuid);
            rp_json_set(old_gpu, "free_bytes", free_bytes);
        }
    }
    return 0;
}

int rp_accelerator_assign_gpus(rp_json *record, rp_why *why)
{
    rp_gpu_inventory inventory;
    if (load_driver(record, why) || driver->read_inventory(&inventory, why))
        return rp_fail_with_prefix(why, "it needs a GPU, and none can be used here: ");
    const char *saved_version = rp_json_text(record, "driver_version");
    if (strcmp(saved_version, inventory.driver_version) != 0)
        return rp_fail(why, "its GPU state was saved by driver %s, and this host has %s; restart on a host with %s",
                       saved_version, inventory.driver_version, saved_version);
    const rp_json *gpus = rp_json_field(record, "gpus");
    bool is_assigned[RP_MAX_GPU_COUNT] = {false};
    if (assign_matching_gpus(gpus, &inventory, true, is_assigned, why) ||
        (inventory.can_change_gpu && assign_matching_gpus(gpus, &inventory, false, is_assigned, why)))
        return -1;
    RP_JSON_EACH (gpu, gpus) {
        if (rp_json_field(gpu, "new_uuid")) continue;
        if (!inventory.can_change_gpu)
            return rp_fail(why, "it had %s, and driver %s cannot restore it on another GPU; restart where that GPU is",
                           rp_json_text(gpu, "uuid"), inventory.driver_version);
        return rp_fail(why,
                       "it had %zu GPUs, and none of the %d here can replace its %s (%s); restart on as many GPUs of "
                       "the same model",
                       rp_json_length(gpus), inventory.gpu_count, rp_json_text(gpu, "model"),
                       rp_json_text(gpu, "uuid"));
    }
    return 0;
}

/* Returns the number of mappings, which is 0 if every GPU stays the same. */
static int list_gpu_mappings(const rp_json *record, rp_gpu_mapping mappings[RP_MAX_GPU_COUNT])
{
    int count = 0;
    bool has_changed = false;
    RP_JSON_EACH (gpu, rp_json_field(record, "gpus")) {
        if (!rp_json_field(gpu, "new_uuid")) continue;
        rp_gpu_mapping mapping = {.old_uuid = rp_json_text(gpu, "uuid"), .new_uuid = rp_json_text(gpu, "new_uuid")};
        has_changed |= strcmp(mapping.old_uuid, mapping.new_uuid) != 0;
        if (count < RP_MAX_GPU_COUNT) mappings[count++] = mapping;
    }
    return has_changed ? count : 0;
}

static bool has_exited(pid_t pid)
{
    char state = rp_process_state(pid);
    return state == 0 || state == 'Z';
}

int rp_accelerator_resume(const rp_json *record, rp_why *why)
{
    rp_gpu_mapping mappings[RP_MAX_GPU_COUNT];
    int mapping_count = list_gpu_mappings(record, mappings);
    if (load_driver(record, why)) return -1;
    RP_JSON_EACH (process, rp_json_field(record, "processes")) {
        pid_t pid = get_pid(process);
        if (driver->resume_process(pid, mappings, mapping_count, why) && !has_exited(pid))
            return rp_fail_with_prefix(why, "cannot restore the GPU state of process %d: ", pid);
    }
    return 0;
}

int rp_accelerator_describe_host(rp_why *report)
{
    if (!rp_accelerator_is_available()) {
        rp_explain(report, "no CUDA driver");
        return 0;
    }
    rp_gpu_inventory inventory;
    if (driver->load_driver(NULL, report) || driver->read_inventory(&inventory, report)) return -1;
    rp_explain(report, "driver %s can save GPU state, and restore it on %s", inventory.driver_version,
               inventory.can_change_gpu ? "any GPU of the same model" : "the same GPU only");
    for (int i = 0; i < inventory.gpu_count; i++)
        rp_explain(report, "%s%s %s", report->text, i == 0 ? ":" : ",", inventory.gpus[i].model);
    return 0;
}
