#include "bindings/redirect_exec.h"

#include "bindings/redirect_text.h"
#include "util/singleton_guard.h"

#include <spawn.h>

#define LENGTH(array) (sizeof(array) / sizeof *(array))

static const char *const guard_names[] = {RP_GUARD_NAMES, RP_GUARD_SIZE_NAME};

/* Copies, since a program may overwrite its initial environment. */
static char saved_settings[LENGTH(guard_names)][128];
static size_t saved_count;
static bool is_guarded;

static const struct link_map *program;

/* The NAME=VALUE entry for `name` in `environment`, which may be NULL; or NULL. */
static const char *find_setting(char *const *environment, const char *name)
{
    for (; environment && *environment; environment++) {
        const char *rest = redirect_skip_prefix(*environment, name);
        if (rest && *rest == '=') return *environment;
    }
    return NULL;
}

void redirect_save_guard(char **environment)
{
    for (size_t i = 0; i < LENGTH(guard_names); i++) {
        const char *setting = find_setting(environment, guard_names[i]);
        if (!setting) continue;
        is_guarded |= redirect_are_equal(redirect_skip_prefix(setting, guard_names[i]), "=" RP_GUARD_VALUE);
        char *copy = saved_settings[saved_count++];
        for (size_t j = 0; setting[j] && j < sizeof *saved_settings - 1; j++) copy[j] = setting[j];
    }
}

void redirect_forget_guard(void) { is_guarded = false; }

/* The number of entries that add_guard needs for `environment`. */
static size_t count_entries(char *const *environment)
{
    size_t count = 0;
    while (environment && environment[count]) count++;
    return count + saved_count + 1;
}

/* Returns `environment`, or if that has been cleared, `buffer` with its entries and the guard's. */
static char *const *add_guard(char *const *environment, char **buffer)
{
    if (!is_guarded || find_setting(environment, REDIRECT_FACES_NAME)) return environment;
    size_t count = 0;
    for (size_t i = 0; i < saved_count; i++) buffer[count++] = saved_settings[i];
    while (environment && *environment) buffer[count++] = *environment++;
    buffer[count] = NULL;
    return buffer;
}

/* The address of a function that `object` defines, by its GNU hash table, or NULL. */
static void *find_function_in(const struct link_map *object, const char *name)
{
    const ElfW(Sym) *symbols = NULL;
    const char *strings = NULL;
    const uint32_t *table = NULL;
    for (const ElfW(Dyn) *entry = object->l_ld; entry && entry->d_tag != DT_NULL; entry++) {
        /* The loader relocates these entries unless the section is read-only. */
        void *address = (void *)(entry->d_un.d_ptr + (entry->d_un.d_ptr < object->l_addr ? object->l_addr : 0));
        if (entry->d_tag == DT_SYMTAB) symbols = address;
        if (entry->d_tag == DT_STRTAB) strings = address;
        if (entry->d_tag == DT_GNU_HASH) table = address;
    }
    if (!symbols || !strings || !table) return NULL;
    uint32_t hash = 5381, bucket_count = table[0], first_hashed = table[1], bloom_count = table[2];
    for (const char *letter = name; *letter; letter++) hash = hash * 33 + (unsigned char)*letter;
    const uint32_t *buckets = (const uint32_t *)((const ElfW(Addr) *)&table[4] + bloom_count);
    const uint32_t *chains = buckets + bucket_count;
    for (uint32_t index = buckets[hash % bucket_count]; index; index++) {
        const ElfW(Sym) *symbol = &symbols[index];
        if (symbol->st_shndx != SHN_UNDEF && redirect_are_equal(strings + symbol->st_name, name))
            return (void *)(object->l_addr + symbol->st_value);
        if (chains[index - first_hashed] & 1) break;
    }
    return NULL;
}

/* As dlsym in the program, which an audit library without libc does not have. */
static void *find_function(const char *name)
{
    void *function = NULL;
    for (const struct link_map *object = program; object && !function; object = object->l_next)
        function = find_function_in(object, name);
    return function;
}

/* For the functions that take the environment from `environ`. */
static void add_guard_to_environ(void)
{
    char *(*get_variable)(const char *) = find_function("getenv");
    int (*put_variable)(char *) = find_function("putenv");
    if (!is_guarded || !get_variable || !put_variable || get_variable(REDIRECT_FACES_NAME)) return;
    for (size_t i = 0; i < saved_count; i++) put_variable(saved_settings[i]);
}

typedef int exec_function(const char *path, char *const *argv);
typedef int exec_environment_function(const char *path, char *const *argv, char *const *environment);

#define WRAP_EXEC(name)                                                                                                \
    static void *real_##name;                                                                                          \
    static int wrap_##name(const char *path, char *const *argv)                                                        \
    {                                                                                                                  \
        add_guard_to_environ();                                                                                        \
        return ((exec_function *)real_##name)(path, argv);                                                             \
    }

#define WRAP_EXEC_WITH_ENVIRONMENT(name)                                                                               \
    static void *real_##name;                                                                                          \
    static int wrap_##name(const char *path, char *const *argv, char *const *environment)                              \
    {                                                                                                                  \
        char *buffer[count_entries(environment)];                                                                      \
        return ((exec_environment_function *)real_##name)(path, argv, add_guard(environment, buffer));                 \
    }

#define WRAP_SPAWN(name)                                                                                               \
    static void *real_##name;                                                                                          \
    static int wrap_##name(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,                    \
                           const posix_spawnattr_t *attributes, char *const *argv, char *const *environment)           \
    {                                                                                                                  \
        char *buffer[count_entries(environment)];                                                                      \
        return ((__typeof__(name) *)real_##name)(pid, path, actions, attributes, argv,                                 \
                                                 add_guard(environment, buffer));                                      \
    }

WRAP_EXEC(execv)
WRAP_EXEC(execvp)
WRAP_EXEC_WITH_ENVIRONMENT(execve)
WRAP_EXEC_WITH_ENVIRONMENT(execvpe)
WRAP_SPAWN(posix_spawn)
WRAP_SPAWN(posix_spawnp)

static const struct {
    const char *name;
    void *wrapper, **real;
} wrappers[] = {
#define WRAPPER(function)                                                                                              \
    {                                                                                                                  \
        .name = #function, .wrapper = wrap_##function, .real = &real_##function                                        \
    }
    WRAPPER(execv), WRAPPER(execvp), WRAPPER(execve), WRAPPER(execvpe), WRAPPER(posix_spawn), WRAPPER(posix_spawnp),
};

bool redirect_note_object(const struct link_map *object)
{
    if (!program) program = object;
    return is_guarded;
}

/* A wrapper calls one definition. A reference to any other, such as an interposer's to the next one, is left alone. */
void *redirect_wrap_exec_function(const char *name, void *function)
{
    for (size_t i = 0; i < LENGTH(wrappers); i++) {
        if (!redirect_are_equal(name, wrappers[i].name)) continue;
        if (!*wrappers[i].real) *wrappers[i].real = function;
        if (*wrappers[i].real == function) return wrappers[i].wrapper;
    }
    return function;
}
