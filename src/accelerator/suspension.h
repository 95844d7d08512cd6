/* Moves the GPU state of one rank's processes into their host memory for a snapshot, and back onto GPUs.
 *
 * A record describes that state, and is stored in the snapshot as "accelerator":
 *
 *     {"driver_path", "driver_version", "processes": [PID], "gpus": [{"uuid", "model", "bytes"}]}
 *
 * "gpus" has every GPU that was visible, with the rank's memory on it. Unless it says otherwise, each function is slow
 * and opens the GPUs, so it is for a process of its own. */
#ifndef RP_ACCELERATOR_SUSPENSION_H
#define RP_ACCELERATOR_SUSPENSION_H

#include "util/json.h"

/* Quick: a process that has both of these mapped or open has GPU state. */
bool rp_accelerator_is_driver_library(const char *path);
bool rp_accelerator_is_control_device(const char *path);

/* Quick: whether `path` is any of the driver's devices, which a suspended process no longer holds. */
bool rp_accelerator_is_device(const char *path);

/* Completes `record`, which has "driver_path" and "processes". Fails if the state cannot be saved, and changes no
 * process. */
int rp_accelerator_inspect(rp_json *record, rp_why *why);

/* rp_accelerator_resume must follow, also after a failure. */
int rp_accelerator_suspend(const rp_json *record, int lock_timeout_seconds, rp_why *why);

/* For a record from a snapshot: chooses a GPU of this host for each of "gpus", and adds its "new_uuid" and its
 * "free_bytes". Fails if the driver or the GPUs do not match. */
int rp_accelerator_assign_gpus(rp_json *record, rp_why *why);

int rp_accelerator_resume(const rp_json *record, rp_why *why);

/* For reprise-check: sets `report` to a description of the driver and the GPUs. Fails if there is a driver that cannot
 * take checkpoints. */
int rp_accelerator_describe_host(rp_why *report);

#endif
