#include "accelerator/detection.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

static const rp_device_memory_ops *const supported_ops = &rp_cuda_memory_ops;

static struct link_map placeholder_library;
static struct link_map *const always_set = &placeholder_library;
struct link_map *const *rp_next_library = &always_set;

static const rp_device_memory_ops *loaded_ops;
static unsigned long long scanned_load_count;

typedef struct {
    unsigned long long load_count;
    char driver_path[PATH_MAX];
} library_scan;

static bool is_driver_path(const char *path)
{
    return strncmp(basename(path), supported_ops->library_prefix, strlen(supported_ops->library_prefix)) == 0;
}

/* A callback of dl_iterate_phdr, which stops at the first result that is not 0. */
static int scan_library(struct dl_phdr_info *library, size_t size, void *context)
{
    (void)size;
    library_scan *scan = context;
    scan->load_count = library->dlpi_adds;
    if (scan->load_count == scanned_load_count) return 1;
    if (!is_driver_path(library->dlpi_name)) return 0;
    snprintf(scan->driver_path, sizeof scan->driver_path, "%s", library->dlpi_name);
    return 1;
}

const rp_device_memory_ops *rp_find_accelerator(void)
{
    if (loaded_ops) return loaded_ops;
    library_scan scan;
    scan.driver_path[0] = '\0';
    dl_iterate_phdr(scan_library, &scan);
    scanned_load_count = scan.load_count;
    if (!scan.driver_path[0]) return NULL;
    rp_why why;
    if (supported_ops->load_driver(scan.driver_path, &why) == 0) loaded_ops = supported_ops;
    else rp_say("device pointers cannot be used in MPI calls: %s", why.text);
    return loaded_ops;
}

static int find_last_library(struct dl_phdr_info *library, size_t size, void *context)
{
    (void)size;
    const char **last_path = context;
    *last_path = is_driver_path(library->dlpi_name) ? NULL : library->dlpi_name;
    return *last_path == NULL;
}

/* The loader appends each new library to its list. The handle is never closed, which keeps the entry valid. */
__attribute__((constructor)) void rp_accelerator_skip_loaded_libraries(void)
{
    const char *last_path = NULL;
    dl_iterate_phdr(find_last_library, &last_path);
    void *handle = last_path ? dlopen(last_path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    struct link_map *last_library;
    if (handle && dlinfo(handle, RTLD_DI_LINKMAP, &last_library) == 0) rp_next_library = &last_library->l_next;
}

bool rp_accelerator_is_available(void)
{
    rp_why ignored;
    return supported_ops->load_driver(NULL, &ignored) == 0;
}
