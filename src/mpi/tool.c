#include "mpi/tool.h"

#include "mpi/world.h"
#include "util/counters.h"
#include "util/params.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { TEXT_ROOM = 2048 };

static _Atomic int users;

static const struct {
    const char *name;
    const uint64_t *value;
} counters[] = {
#define RP_COUNTER(name) {#name, &rp_counters.name},
#include "util/counters.def"
#undef RP_COUNTER
};

/* A parameter belongs to the first whose name it starts with. The counters belong to the first of all. */
static const struct {
    const char *name, *help;
} categories[] = {
    {"btl", "Transports"}, {"cr", "Checkpoints"}, {"mpi", "The library"}, {"runtime", "The launcher and the rest"}};

int rp_tool_init(void)
{
    if (rp_engine_prepare()) return RP_T_ERR_CANNOT_INIT;
    users++;
    return RP_SUCCESS;
}

int rp_tool_check(void) { return users ? RP_SUCCESS : RP_T_ERR_NOT_INITIALIZED; }
int rp_tool_finalize(void)
{
    users--;
    return RP_SUCCESS;
}

int rp_tool_count(rp_tool_list list)
{
    int count = list == RP_PVARS ? (int)RP_LENGTH(counters) : list == RP_CATEGORIES ? (int)RP_LENGTH(categories) : 0;
    while (list == RP_CVARS && rp_param_table[count].name) count++;
    return count;
}

static int check_index(rp_tool_list list, int index)
{
    return index >= 0 && index < rp_tool_count(list) ? RP_SUCCESS : RP_T_ERR_INVALID_INDEX;
}

static const char *name_of(rp_tool_list list, int index)
{
    return list == RP_CVARS   ? rp_param_table[index].name
           : list == RP_PVARS ? counters[index].name
                              : categories[index].name;
}

int rp_tool_find(rp_tool_list list, const char *name, int *index)
{
    for (int i = rp_tool_count(list); i--;)
        if (!strcmp(name_of(list, i), name)) return *index = i, RP_SUCCESS;
    return RP_T_ERR_INVALID_NAME;
}

static void give_text(const char *text, rp_tool_text out)
{
    if (!out.room) return;
    int room = out.text ? RP_MAX(*out.room, 0) : 0, needed = snprintf(out.text, room, "%s", text) + 1;
    *out.room = room ? RP_MIN(room, needed) : needed;
}

static void give(int *place, int value)
{
    if (place) *place = value;
}

int rp_tool_describe(rp_tool_list list, int index, rp_tool_text name, rp_tool_text help)
{
    RP_TRY(check_index(list, index));
    give_text(name_of(list, index), name);
    give_text(list == RP_CVARS   ? rp_param_table[index].help
              : list == RP_PVARS ? "A counter of this rank's transports"
                                 : categories[index].help,
              help);
    return RP_SUCCESS;
}

static int category_of(rp_tool_list list, int index)
{
    int category = 0;
    while (list == RP_CVARS && category < (int)RP_LENGTH(categories) - 1 &&
           strncmp(name_of(list, index), categories[category].name, strlen(categories[category].name)) != 0)
        category++;
    return list == RP_CATEGORIES ? -1 : category;
}

int rp_category_members(int category, rp_tool_list list, int room, int *indexes, int *count)
{
    int found = 0;
    RP_TRY(check_index(RP_CATEGORIES, category));
    for (int i = 0; i < rp_tool_count(list); i++)
        if (category_of(list, i) == category && found++ < room && indexes) indexes[found - 1] = i;
    give(count, found);
    return RP_SUCCESS;
}

int rp_category_sizes(int category, int *cvars, int *pvars, int *subcategories)
{
    rp_category_members(category, RP_CVARS, 0, NULL, cvars);
    rp_category_members(category, RP_PVARS, 0, NULL, pvars);
    return rp_category_members(category, RP_CATEGORIES, 0, NULL, subcategories);
}

static void give_traits(int *verbosity, void *type, int type_id, void *enumeration, int *binding)
{
    give(verbosity, rp_face_constant(RP_GROUP_VERBOSITY, RP_T_VERBOSITY_USER_BASIC));
    give(binding, rp_face_constant(RP_GROUP_BINDING, RP_T_BIND_NO_OBJECT));
    if (type) rp_face_store_type(type, type_id);
    if (enumeration) *(void **)enumeration = NULL;
}

static int type_of(const rp_param *param)
{
    if (!strcasecmp(param->type, "text") || !strcasecmp(param->type, "choice")) return RP_ID_CHAR;
    if (!strcasecmp(param->type, "duration") || !strcasecmp(param->type, "period")) return RP_ID_DOUBLE;
    return !strcasecmp(param->type, "size") ? RP_ID_COUNT : RP_ID_INT;
}

/* Most parameters are read when MPI starts, but forced algorithms for each new communicator. */
static bool is_fixed(const rp_param *param) { return rp_engine.running && !strstr(param->name, "_algorithm"); }

int rp_cvar_traits(int index, int *verbosity, void *type, void *enumeration, int *binding, int *scope)
{
    give_traits(verbosity, type, type_of(&rp_param_table[index]), enumeration, binding);
    give(scope,
         rp_face_constant(RP_GROUP_SCOPE, is_fixed(&rp_param_table[index]) ? RP_T_SCOPE_READONLY : RP_T_SCOPE_ALL_EQ));
    return RP_SUCCESS;
}

/* A handle is the index, plus 1. */
int rp_cvar_open(int index, void *handle, int *count)
{
    RP_TRY(check_index(RP_CVARS, index));
    *(intptr_t *)handle = index + 1;
    *count = type_of(&rp_param_table[index]) == RP_ID_CHAR ? TEXT_ROOM : 1;
    return RP_SUCCESS;
}

static rp_param *param_of(const void *handle)
{
    return (uintptr_t)handle - 1 < (uintptr_t)rp_tool_count(RP_CVARS) ? &rp_param_table[(uintptr_t)handle - 1] : NULL;
}

int rp_cvar_read(const void *handle, void *value)
{
    const rp_param *param = param_of(handle);
    if (!param) return RP_T_ERR_INVALID_HANDLE;
    if (type_of(param) == RP_ID_CHAR) snprintf(value, TEXT_ROOM, "%s", *(char **)param->field);
    else if (type_of(param) == RP_ID_INT)
        *(int *)value = !strcasecmp(param->type, "boolean") ? *(bool *)param->field : (int)*(int64_t *)param->field;
    else memcpy(value, param->field, sizeof(int64_t));
    return RP_SUCCESS;
}

int rp_cvar_write(void *handle, const void *value)
{
    const rp_param *param = param_of(handle);
    if (!param) return RP_T_ERR_INVALID_HANDLE;
    int type = type_of(param);
    RP_AUTO char *text = type == RP_ID_CHAR ? rp_strdup(value)
                         : type == RP_ID_DOUBLE
                             ? rp_format("%f", *(const double *)value)
                             : rp_format("%" PRId64, type == RP_ID_INT ? *(const int *)value : *(const int64_t *)value);
    if (is_fixed(param)) return RP_T_ERR_CVAR_SET_NEVER;
    return rp_param_set(param->name, text, rp_engine.running ? RP_FROM_PROGRAM : RP_FROM_COMMAND_LINE,
                        &(rp_why){.text = ""})
               ? RP_T_ERR_INVALID
               : RP_SUCCESS;
}

/* A level is followed by its highest value. */
int rp_pvar_class(int index)
{
    if (!strncmp(counters[index].name, "most_", 5)) return RP_T_PVAR_CLASS_HIGHWATERMARK;
    bool level = index + 1 < (int)RP_LENGTH(counters) && !strncmp(counters[index + 1].name, "most_", 5);
    return level ? RP_T_PVAR_CLASS_LEVEL : RP_T_PVAR_CLASS_COUNTER;
}

int rp_pvar_traits(int index, int *verbosity, int *class, void *type, void *enumeration, int *binding, int *read_only,
                   int *continuous, int *atomic)
{
    bool counts = rp_pvar_class(index) == RP_T_PVAR_CLASS_COUNTER;
    give_traits(verbosity, type, RP_ID_UNSIGNED_LONG_LONG, enumeration, binding);
    give(class, rp_face_constant(RP_GROUP_CLASS, rp_pvar_class(index)));
    give(read_only, !counts), give(continuous, !counts), give(atomic, counts);
    return RP_SUCCESS;
}

/* A session is a list of these. */
typedef struct {
    rp_item item;
    int index;
    bool started;
    uint64_t value, seen; /* ours, and the counter's when we last looked */
} reading;

int rp_pvar_session_open(void *session) { return *(rp_list **)session = RP_NEW(rp_list), RP_SUCCESS; }

int rp_pvar_session_close(void *session)
{
    rp_list *readings = *(rp_list **)session;
    if (!readings) return RP_T_ERR_INVALID_SESSION;
    for (rp_item *item = readings->first, *next; item; item = next) next = item->next, free(item);
    free(readings);
    *(rp_list **)session = NULL;
    return RP_SUCCESS;
}

int rp_pvar_open(void *session, int index, void *handle, int *count)
{
    if (!session) return RP_T_ERR_INVALID_SESSION;
    RP_TRY(check_index(RP_PVARS, index));
    reading *made = *(reading **)handle = RP_NEW(reading);
    made->index = index;
    rp_list_append(session, &made->item);
    *count = 1;
    return RP_SUCCESS;
}

static int check_reading(const rp_list *session, const void *handle)
{
    if (!session) return RP_T_ERR_INVALID_SESSION;
    RP_EACH (item, session)
        if (item == handle) return RP_SUCCESS;
    return RP_T_ERR_INVALID_HANDLE;
}

int rp_pvar_close(void *session, void *handle)
{
    rp_item **item = handle;
    RP_TRY(check_reading(session, *item));
    rp_list_remove(session, *item);
    free(*item);
    *item = NULL;
    return RP_SUCCESS;
}

static int act(reading *its, rp_pvar_action action, uint64_t *value)
{
    uint64_t now = *counters[its->index].value;
    if (rp_pvar_class(its->index) != RP_T_PVAR_CLASS_COUNTER) {
        if (action == RP_PVAR_READ) return *value = now, RP_SUCCESS;
        return action <= RP_PVAR_STOP ? RP_T_ERR_PVAR_NO_STARTSTOP : RP_T_ERR_PVAR_NO_WRITE;
    }
    if (its->started) its->value += now - its->seen;
    its->seen = now;
    if (action <= RP_PVAR_STOP) its->started = action == RP_PVAR_START;
    if (action == RP_PVAR_READ || action == RP_PVAR_READ_RESET) *value = its->value;
    if (action >= RP_PVAR_WRITE) its->value = action == RP_PVAR_WRITE ? *value : 0;
    return RP_SUCCESS;
}

int rp_pvar_act(void *session, void *handle, bool all, rp_pvar_action action, void *value)
{
    uint64_t unused = 0;
    if (!all || !session || value) {
        RP_TRY(check_reading(session, handle));
        return act(handle, action, value ? value : &unused);
    }
    RP_EACH (item, (rp_list *)session) act((reading *)item, action, &unused);
    return RP_SUCCESS;
}
