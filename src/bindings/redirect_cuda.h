/* The part of the audit library that keeps the count of accelerator/ipc_imports.h. */
#ifndef RP_BINDINGS_REDIRECT_CUDA_H
#define RP_BINDINGS_REDIRECT_CUDA_H

#include <stdbool.h>

bool redirect_is_cuda_driver(const char *path);

/* Returns what to call in place of `function`, the driver's definition of `name`: a wrapper, or `function` itself. */
void *redirect_wrap_cuda_function(const char *name, void *function);

#endif
