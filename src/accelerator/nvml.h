/* Queries to NVML, the NVIDIA driver's management library, which needs no context on a GPU. It is loaded at the first
 * call, from the directory of the CUDA driver library, which must be loaded already. */
#ifndef RP_ACCELERATOR_NVML_H
#define RP_ACCELERATOR_NVML_H

#include "accelerator/accelerator.h"

int rp_nvml_get_driver_version(char *version, unsigned capacity, rp_why *why);

/* As in rp_device_checkpoint_ops. */
int rp_nvml_get_free_bytes(const rp_gpu *gpu, int64_t *bytes, rp_why *why);
int rp_nvml_get_used_bytes(const rp_gpu *gpu, pid_t pid, int64_t *bytes, rp_why *why);

#endif
