/* The test programs' access to the CUDA driver, or to its double. Like the CUDA runtime, they load it at first use. */
#ifndef TESTS_GPU_DRIVER_H
#define TESTS_GPU_DRIVER_H

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#define REQUIRE(condition)                                                                                             \
    do {                                                                                                               \
        if (!(condition)) {                                                                                            \
            fprintf(stderr, "%s:%d: %s is false\n", __FILE__, __LINE__, #condition);                                   \
            exit(1);                                                                                                   \
        }                                                                                                              \
    } while (0)

static inline void *find_driver_function(const char *name)
{
    static void *library;
    if (!library) library = dlopen("libcuda.so.1", RTLD_NOW);
    REQUIRE(library);
    void *function = dlsym(library, name);
    REQUIRE(function);
    return function;
}

/* The arguments must have the types of the function's parameters. */
#define CALL_DRIVER(name, ...) REQUIRE(((int (*)())find_driver_function(#name))(__VA_ARGS__) == 0)

static inline void open_gpu(void)
{
    void *context;
    CALL_DRIVER(cuInit, 0U);
    CALL_DRIVER(cuDevicePrimaryCtxRetain, &context, 0);
    CALL_DRIVER(cuCtxPushCurrent_v2, context);
}

static inline void *allocate_on_device(size_t size)
{
    void *address;
    CALL_DRIVER(cuMemAlloc_v2, &address, size);
    return address;
}

/* Between any kinds of memory. A copy from pageable memory may return before it has reached the device. */
static inline void copy_memory(void *destination, const void *source, size_t size)
{
    CALL_DRIVER(cuMemcpy, destination, source, size);
    CALL_DRIVER(cuStreamSynchronize, (void *)NULL);
}

#endif
