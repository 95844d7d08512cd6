#include "accelerator/cuda_driver.h"

#include <dlfcn.h>
#include <pthread.h>

struct rp_cuda rp_cuda;

static int resolve_functions(const char *path, rp_why *why)
{
    void *library = dlopen(path, RTLD_LAZY);
    if (!library) return rp_fail(why, "cannot load the CUDA driver: %s", dlerror());
    struct rp_cuda functions;
#define RESOLVE(name, ...) functions.name = dlsym(library, #name);
#define REQUIRE(name, ...)                                                                                             \
    if (!functions.name) return rp_fail(why, "%s has no function %s; update the NVIDIA driver", path, #name);
    RP_CUDA_REQUIRED_FUNCTIONS(RESOLVE)
    RP_CUDA_CHECKPOINT_FUNCTIONS(RESOLVE)
    RP_CUDA_REQUIRED_FUNCTIONS(REQUIRE)
    rp_cuda = functions;
    return 0;
}

int rp_cuda_load_driver(const char *path, rp_why *why)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&mutex);
    int result = rp_cuda.cuInit ? 0 : resolve_functions(path ? path : RP_CUDA_LIBRARY_PREFIX ".1", why);
    pthread_mutex_unlock(&mutex);
    return result;
}

int rp_cuda_check_result(int result, const char *function, rp_why *why)
{
    if (result == 0) return 0;
    const char *name = NULL;
    rp_cuda.cuGetErrorName(result, &name);
    return rp_fail(why, "%s returned %s (%d)", function, name ? name : "an unknown error", result);
}
