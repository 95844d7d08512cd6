#include "mpi/spawn.h"

#include "mpi/bridge.h"
#include "mpi/coll/collective.h"
#include "mpi/comm_create.h"
#include "mpi/ports.h"
#include "runtime/client.h"

#include <string.h>
#include <unistd.h>

static rp_crossing crossing_for(int first_child, int other_leader)
{
    RP_AUTO char *text = rp_format("spawn %d", first_child);
    return (rp_crossing){RP_SUCCESS, &rp_comm_job, other_leader, rp_tag_of(text)};
}

/* The path of a command, to be freed, or NULL. */
static char *find_command(const char *command, const char *directory, const char *first_places)
{
    const char *path = getenv("PATH");
    RP_AUTO char *places = strchr(command, '/')
                               ? rp_strdup(".")
                               : rp_format("%s:%s:.", first_places ? first_places : "", path ? path : "");
    for (char *rest = places, *place; (place = strtok_r(rest, ":", &rest));) {
        char *found = *command == '/' ? rp_strdup(command)
                                      : rp_format("%s/%s/%s", *place == '/' ? "" : directory, place, command);
        if (!access(found, X_OK)) return found;
        free(found);
    }
    return NULL;
}

typedef struct {
    char **words;
    size_t count;
} word_list;

static void free_words(word_list *list)
{
    while (list->count) free(list->words[--list->count]);
    free(list->words);
}

/* Adds its number of ranks, its directory, its number of words, and those. */
static int describe(rp_programs programs, int which, word_list *list)
{
    const rp_info *info = programs.infos ? programs.infos[which] : NULL;
    char *const *arguments = programs.arguments ? programs.arguments[which] : NULL;
    const char *command = programs.commands[which], *wanted = rp_info_value(info, "wdir");
    if (!command || programs.sizes[which] < 0)
        return rp_error(RP_ERR_ARG, "a command is null, or its number of processes negative");
    RP_AUTO char *here = getcwd(NULL, 0), *directory = realpath(wanted ? wanted : ".", NULL);
    if (!here || !directory) return rp_error(RP_ERR_SPAWN, "cannot use the directory %s: %m", wanted ? wanted : ".");
    char *path = find_command(command, here, rp_info_value(info, "path"));
    if (!path) path = find_command(command, directory, NULL);
    if (!path) return rp_error(RP_ERR_SPAWN, "cannot find a program called %s", command);
    int count = 0;
    while (arguments && arguments[count]) count++;
    RP_APPEND(list->words, list->count, rp_format("%d", programs.sizes[which]));
    RP_APPEND(list->words, list->count, rp_strdup(directory));
    RP_APPEND(list->words, list->count, rp_format("%d", count + 1));
    RP_APPEND(list->words, list->count, path);
    for (int i = 0; i < count; i++) RP_APPEND(list->words, list->count, rp_strdup(arguments[i]));
    return RP_SUCCESS;
}

static int start(rp_programs programs, int *first)
{
    __attribute__((cleanup(free_words))) word_list list = {0};
    char answer[RP_MAX_PORT_NAME];
    if (programs.count < 1 || !programs.commands || !programs.sizes)
        return rp_error(RP_ERR_ARG, "there is no command to start");
    RP_APPEND(list.words, list.count, rp_strdup("spawn"));
    for (int i = 0; i < programs.count; i++) RP_TRY(describe(programs, i, &list));
    int error = rp_petition((const char **)list.words, list.count, RP_ERR_SPAWN, answer);
    if (!error) *first = (int)strtol(answer, NULL, 10);
    return error;
}

int rp_comm_spawn(rp_programs programs, int root, rp_comm *comm, rp_comm **made, int *errors)
{
    int first = 0;
    RP_TRY(rp_comm_check_kind(comm, false));
    RP_TRY(rp_check_root(comm, root));
    int error = comm->rank == root ? start(programs, &first) : RP_SUCCESS;
    error = rp_bridge(comm, root, error ? (rp_crossing){.error = error} : crossing_for(first, first), made);
    int count = error ? 0 : (*made)->peer_count;
    for (int i = 0; error && comm->rank == root && programs.sizes && i < programs.count; i++)
        count += RP_MAX(programs.sizes[i], 0);
    while (errors && count--) errors[count] = rp_face_constant(RP_GROUP_ERROR, error);
    return error;
}

int rp_meet_parents(void)
{
    const rp_world_span *world = rp_client_world();
    if (!world->first) return RP_SUCCESS;
    RP_TRY(rp_bridge(&rp_comm_world, 0, crossing_for(world->first, world->parent), &rp_comm_parent));
    return rp_name_set(&rp_comm_parent->holder, "MPI_COMM_PARENT");
}
