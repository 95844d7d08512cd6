#include "bindings/redirect_cuda.h"

#include "accelerator/ipc_imports.h"
#include "bindings/redirect_text.h"

typedef struct {
    char bytes[64];
} ipc_handle;

typedef int open_function(void *address, ipc_handle handle, unsigned flags);
typedef int close_function(uint64_t address);
/* The first version has no `status`, and ignores the register. */
typedef int lookup_function(const char *name, void **function, int version, uint64_t flags, void *status);

/* The driver has several versions of a function, and each needs a wrapper of its own. */
enum { SLOT_COUNT = 4 };
enum { OPEN, CLOSE, LOOKUP, FUNCTION_COUNT };
static void *definitions[FUNCTION_COUNT][SLOT_COUNT];

static rp_ipc_imports imports = {.marker = RP_IPC_IMPORTS_MARKER};

static void add_to_import_count(int change) { __atomic_add_fetch(&imports.count, change, __ATOMIC_SEQ_CST); }

/* The count rises before the call and falls after it, so it is never too low. */
static int open_handle(int slot, void *address, ipc_handle handle, unsigned flags)
{
    add_to_import_count(1);
    int result = ((open_function *)definitions[OPEN][slot])(address, handle, flags);
    if (result != 0) add_to_import_count(-1);
    return result;
}

static int close_handle(int slot, uint64_t address)
{
    int result = ((close_function *)definitions[CLOSE][slot])(address);
    if (result == 0) add_to_import_count(-1);
    return result;
}

/* The CUDA runtime gets all of the driver's functions in this way. */
static int look_up_function(int slot, const char *name, void **function, int version, uint64_t flags, void *status)
{
    int result = ((lookup_function *)definitions[LOOKUP][slot])(name, function, version, flags, status);
    if (result == 0 && *function) *function = redirect_wrap_cuda_function(name, *function);
    return result;
}

#define DEFINE_WRAPPERS(slot)                                                                                          \
    static int open_##slot(void *address, ipc_handle handle, unsigned flags)                                           \
    {                                                                                                                  \
        return open_handle(slot, address, handle, flags);                                                              \
    }                                                                                                                  \
    static int close_##slot(uint64_t address) { return close_handle(slot, address); }                                  \
    static int lookup_##slot(const char *name, void **function, int version, uint64_t flags, void *status)             \
    {                                                                                                                  \
        return look_up_function(slot, name, function, version, flags, status);                                         \
    }

DEFINE_WRAPPERS(0)
DEFINE_WRAPPERS(1)
DEFINE_WRAPPERS(2)
DEFINE_WRAPPERS(3)

static const struct {
    const char *name;
    void *wrappers[SLOT_COUNT];
} functions[FUNCTION_COUNT] = {
    [OPEN] = {"cuIpcOpenMemHandle", {open_0, open_1, open_2, open_3}},
    [CLOSE] = {"cuIpcCloseMemHandle", {close_0, close_1, close_2, close_3}},
    [LOOKUP] = {"cuGetProcAddress", {lookup_0, lookup_1, lookup_2, lookup_3}},
};

bool redirect_is_cuda_driver(const char *path)
{
    return redirect_skip_prefix(redirect_get_file_name(path), "libcuda.so") != NULL;
}

void *redirect_wrap_cuda_function(const char *name, void *function)
{
    for (int index = 0; index < FUNCTION_COUNT; index++) {
        const char *suffix = redirect_skip_prefix(name, functions[index].name);
        if (!suffix || (*suffix && !redirect_are_equal(suffix, "_v2"))) continue;
        for (int slot = 0; slot < SLOT_COUNT; slot++) {
            void *previous = __sync_val_compare_and_swap(&definitions[index][slot], NULL, function);
            if (!previous || previous == function) return functions[index].wrappers[slot];
        }
    }
    return function;
}
