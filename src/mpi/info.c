#include "mpi/info.h"

#include "mpi/error.h"
#include "util/memory.h"

#include <stdio.h>
#include <string.h>

rp_info rp_info_env;

__attribute__((constructor)) static void predefine(void)
{
    rp_object_predefine(&rp_info_env.object, RP_KIND_INFO, RP_ID_INFO_ENV);
}

static rp_info_pair *find(const rp_info *info, const char *key)
{
    for (int i = 0; i < info->count; i++)
        if (!strcmp(info->pairs[i].key, key)) return &info->pairs[i];
    return NULL;
}

static void add(rp_info *info, const char *key, const char *value)
{
    RP_APPEND(info->pairs, info->count, (rp_info_pair){rp_strdup(key), rp_strdup(value)});
}

int rp_info_dup(const rp_info *info, rp_info **copy)
{
    *copy = RP_NEW(rp_info);
    rp_object_register(&(*copy)->object, RP_KIND_INFO);
    for (int i = 0; info && i < info->count; i++) add(*copy, info->pairs[i].key, info->pairs[i].value);
    return RP_SUCCESS;
}

int rp_info_free(rp_info *info)
{
    if (!info) return RP_SUCCESS;
    if (rp_is_predefined(info)) return rp_error(RP_ERR_INFO, "MPI_INFO_ENV cannot be freed");
    rp_object_unregister(&info->object);
    for (int i = 0; i < info->count; i++) free(info->pairs[i].key), free(info->pairs[i].value);
    free(info->pairs);
    free(info);
    return RP_SUCCESS;
}

int rp_info_set(rp_info *info, const char *key, const char *value, int key_room, int value_room)
{
    if (!*key || strlen(key) >= (size_t)key_room)
        return rp_error(RP_ERR_INFO_KEY, "a key must have 1 to %d characters", key_room - 1);
    if (strlen(value) >= (size_t)value_room)
        return rp_error(RP_ERR_INFO_VALUE, "a value may have at most %d characters", value_room - 1);
    rp_info_put(info, key, value);
    return RP_SUCCESS;
}

void rp_info_put(rp_info *info, const char *key, const char *value)
{
    rp_info_pair *pair = find(info, key);
    if (pair) free(pair->value), pair->value = rp_strdup(value);
    else add(info, key, value);
}

const char *rp_info_value(const rp_info *info, const char *key)
{
    const rp_info_pair *pair = info ? find(info, key) : NULL;
    return pair ? pair->value : NULL;
}

/* A hint whose default is true or false takes no other value, and the kinds of memory cannot be set. */
static void take_hints(rp_info **hints, const rp_info *given, const char *known, bool with_defaults)
{
    RP_AUTO char *lines = rp_strdup(known);
    for (char *rest = lines, *initial; (initial = strtok_r(rest, "\n", &rest));) {
        const char *key = strsep(&initial, "="), *value = rp_info_value(given, key);
        bool is_flag = initial && (!strcmp(initial, "true") || !strcmp(initial, "false"));
        if (value && ((is_flag && strcmp(value, "true") != 0 && strcmp(value, "false") != 0) ||
                      !strncmp(key, RP_MEMORY_KINDS, strlen(key))))
            value = NULL;
        if (!value && with_defaults) value = initial;
        if (value && !*hints) rp_info_dup(NULL, hints);
        if (value) rp_info_put(*hints, key, value);
    }
}

int rp_hints_set(rp_info **hints, const rp_info *given, const char *known)
{
    if (given) take_hints(hints, given, known, false);
    return RP_SUCCESS;
}

int rp_hints_get(const rp_info *hints, const char *known, rp_info **all)
{
    rp_info_dup(NULL, all);
    take_hints(all, hints, known, true);
    return RP_SUCCESS;
}

int rp_info_delete(rp_info *info, const char *key)
{
    rp_info_pair *pair = find(info, key);
    if (!pair) return rp_error(RP_ERR_INFO_NOKEY, "the key \"%s\" is not set", key);
    free(pair->key);
    free(pair->value);
    memmove(pair, pair + 1, (info->pairs + --info->count - pair) * sizeof *pair);
    return RP_SUCCESS;
}

int rp_info_get_string(const rp_info *info, const char *key, int *room, char *value, int *found)
{
    if (*room < 0 || (*room && !value)) return rp_error(RP_ERR_ARG, "the buffer for the value is not usable");
    const rp_info_pair *pair = find(info, key);
    if (pair) *room = snprintf(value, *room, "%s", pair->value) + 1;
    *found = pair != NULL;
    return RP_SUCCESS;
}

int rp_info_get(const rp_info *info, const char *key, int length, char *value, int *found)
{
    int room = length < 0 ? -1 : RP_MIN(length, RP_MAX_INFO_VAL) + 1;
    return rp_info_get_string(info, key, &room, value, found);
}

int rp_info_get_length(const rp_info *info, const char *key, int *length, int *found)
{
    const rp_info_pair *pair = find(info, key);
    if (pair) *length = (int)strlen(pair->value);
    *found = pair != NULL;
    return RP_SUCCESS;
}

int rp_info_get_key(const rp_info *info, int index, char *key)
{
    if (index < 0 || index >= info->count)
        return rp_error(RP_ERR_ARG, "there is no key %d among %d keys", index, info->count);
    memcpy(key, info->pairs[index].key, strlen(info->pairs[index].key) + 1);
    return RP_SUCCESS;
}
