/* The number of other processes' CUDA allocations that a process has open. The driver saves such a process and then
 * cannot restore it, and has no query for this. So the audit library counts them in its own data, and a checkpoint
 * finds the count there by its marker. */
#ifndef RP_ACCELERATOR_IPC_IMPORTS_H
#define RP_ACCELERATOR_IPC_IMPORTS_H

#include <stdint.h>

#define RP_IPC_IMPORTS_LIBRARY "redirect.so"
#define RP_IPC_IMPORTS_MARKER "Reprise CUDA IPC import count 1"

/* Snapshots hold this layout. */
typedef struct {
    char marker[32];
    int64_t count;
} rp_ipc_imports;

#endif
