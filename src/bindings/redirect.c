/* An audit library (see rtld-audit(7)) that mpirun gives every rank. Whenever a process asks for an MPI library
 * that one of our faces stands for, it gets that face: whatever its RPATH, under any wrapper, and through dlopen
 * too. REPRISE_FACES names their directory. This is loaded into every process of a job, so it does without libc. */
#include "bindings/redirect_cuda.h"
#include "bindings/redirect_exec.h"
#include "bindings/redirect_text.h"

#include <link.h>
#include <stddef.h>

#define REDIRECT_EXPORT __attribute__((visibility("default")))

static const struct {
    const char *library, *face;
} faces[] = {
    {"libmpi_abi.so.1", "libmpi_abi.so.1"}, {"libmpi.so.40", "libmpi.so.40"},
    {"libmpi_mpifh.so.40", "libmpi.so.40"}, {"libmpi_usempi_ignore_tkr.so.40", "libmpi.so.40"},
    {"libmpi.so.12", "libmpi.so.12"},       {"libmpifort.so.12", "libmpi.so.12"},
    {"libmpich.so.12", "libmpi.so.12"},     {"libmpichfort.so.12", "libmpi.so.12"},
};
static const char variable[] = REDIRECT_FACES_NAME "=";

static char path[4096];
static size_t directory_length;

static size_t append(size_t at, const char *text)
{
    while (*text && at < sizeof path - 1) path[at++] = *text++;
    path[at] = '\0';
    return at;
}

__attribute__((constructor)) static void find_directory(int argc, char **argv, char **environment)
{
    (void)argc, (void)argv;
    redirect_save_guard(environment);
    for (; *environment; environment++)
        if (redirect_skip_prefix(*environment, variable))
            directory_length = append(append(0, redirect_skip_prefix(*environment, variable)), "/");
}

REDIRECT_EXPORT unsigned la_version(unsigned version) { return version < LAV_CURRENT ? version : LAV_CURRENT; }

REDIRECT_EXPORT char *la_objsearch(const char *name, uintptr_t *cookie, unsigned flag)
{
    (void)cookie;
    if (flag != LA_SER_ORIG || !directory_length) return (char *)name;
    const char *base = redirect_get_file_name(name);
    for (size_t i = 0; i < sizeof faces / sizeof *faces; i++) {
        const char *rest = redirect_skip_prefix(base, faces[i].library);
        if (!rest || (*rest && *rest != '.')) continue;
        redirect_forget_guard();
        append(directory_length, faces[i].face);
        return path;
    }
    return (char *)name;
}

/* The cookie says whether the object is the CUDA driver. */
REDIRECT_EXPORT unsigned la_objopen(struct link_map *object, Lmid_t list, uintptr_t *cookie)
{
    *cookie = redirect_is_cuda_driver(object->l_name);
    if (list != LM_ID_BASE) return 0;
    return LA_FLG_BINDFROM | (redirect_note_object(object) || *cookie ? LA_FLG_BINDTO : 0);
}

REDIRECT_EXPORT uintptr_t la_symbind64(Elf64_Sym *symbol, unsigned index, uintptr_t *referrer, uintptr_t *definer,
                                       unsigned *flags, const char *name)
{
    (void)index;
    (void)referrer;
    void *function = (void *)symbol->st_value;
    if (*definer) return (uintptr_t)redirect_wrap_cuda_function(name, function);
    return (uintptr_t)(*flags & LA_SYMB_DLSYM ? function : redirect_wrap_exec_function(name, function));
}
