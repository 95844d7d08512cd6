#include "runtime/tree/srun.h"

#include "cr/shield.h"
#include "util/file.h"
#include "util/install.h"
#include "util/memory.h"
#include "util/params.h"
#include "util/process.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* The variables of srun(1) that describe the user's tasks. For a daemon's step they would conflict with our options,
 * give it only one task's resources, or divert its streams. */
#define TASK_OPTIONS                                                                                                   \
    "@(SLURM_@(CPUS_PER_*|CPU_BIND*|NTASKS_PER_*|NCORES_PER_SOCKET|NSOCKETS_PER_NODE|THREADS_PER_CORE|HINT|"           \
    "DISTRIBUTION|DIST_PLANESIZE|EXACT|EXCLUSIVE|OVERCOMMIT|MEM_PER_*|MEM_BIND*|GPUS|GPUS_PER_*|GPU_BIND|GRES|"        \
    "GRES_FLAGS|STEP_GRES|TRES_*|TIMELIMIT|BCAST|LABELIO|STD*MODE)|SRUN_@(CPUS_PER_TASK|INPUT|OUTPUT|ERROR))=*"

/* They pass through srun with this before their names. */
#define HIDDEN_PREFIX "REPRISE_HIDDEN_"

/* Renames each variable that matches `pattern`: drops `dropped_length` characters of its name, and puts `prefix` before
 * the rest. A variable that has the new name already keeps its value. */
static void rename_variables(const char *pattern, size_t dropped_length, const char *prefix)
{
    for (size_t index = 0; environ[index];) {
        if (fnmatch(pattern, environ[index], FNM_EXTMATCH)) {
            index++;
            continue;
        }
        RP_AUTO char *name = rp_strdup(environ[index]);
        char *value = name;
        strsep(&value, "=");
        RP_AUTO char *new_name = rp_format("%s%s", prefix, name + dropped_length);
        unsetenv(name);
        setenv(new_name, value, false);
        index = 0;
    }
}

void rp_srun_restore_variables(void) { rename_variables(HIDDEN_PREFIX "*=*", strlen(HIDDEN_PREFIX), ""); }

static int prepare_srun(void *context, rp_why *why)
{
    rename_variables(TASK_OPTIONS, 0, HIDDEN_PREFIX);
    /* If memory runs out during a checkpoint, the kernel is to kill a clone, and not the whole step. */
    setenv("SLURM_OOM_KILL_STEP", "0", true);
    return rp_die_with_parent(context, why);
}

/* The step must outlive any one node, and give each daemon all of the job's processors there. The list of nodes may be
 * too long for an argument, and the library's path may have spaces, so both go by descriptors. */
pid_t rp_srun(const rp_json *hosts, const char *role, const rp_json *briefing, int input, int output, rp_why *why)
{
    int count = hosts ? (int)rp_json_length(hosts) : 1;
    RP_AUTO char *program = rp_format("%s/reprised", rp_install_path(RP_BINDIR)),
                 *library = rp_format("%s/" RP_PRELOAD_LIBRARY, rp_install_path(RP_PKGLIBDIR)),
                 *shield = rp_format(RP_ENV_SHIELD "=%d", (int)rp_json_int(briefing, "signal"));
    RP_AUTO_FD int list = memfd_create("nodes", MFD_CLOEXEC), preload = open(library, O_RDONLY | O_CLOEXEC);
    RP_JSON_EACH (host, hosts) dprintf(list, "%s\n", rp_json_text(host, "name"));
    bool shielded = rp_json_int(briefing, "checkpointable");
    RP_AUTO char *words =
        rp_format("srun --nodes=%d --ntasks=%d --ntasks-per-node=1 %s --whole --overlap --cpu-bind=none --mpi=none "
                  "--no-kill --kill-on-bad-exit=0 --wait=0 --input=all --export=ALL%s %s",
                  count, count, hosts ? "--nodelist=/proc/self/fd/3" : "", shielded ? ",LD_PRELOAD=" : "",
                  rp_params.plm_slurm_args);
    RP_AUTO_JSON rp_json *command = json_object_new_array();
    rp_json_push_words(command, words);
    rp_json_push(command, program), rp_json_push(command, role);
    RP_AUTO char **argv = rp_json_to_vector(command);
    char *const environment[] = {"LD_PRELOAD=/proc/self/fd/4", shield, NULL};
    return rp_spawn(&(rp_spawn_spec){argv, shielded ? environment : NULL, .fd_count = 5,
                                     .fds = {input, output, output, list, preload}, .prepare = prepare_srun},
                    why);
}
