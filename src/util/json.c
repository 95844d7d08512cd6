#include "util/json.h"

#include "util/file.h"
#include "util/memory.h"

#include <string.h>

enum { FILE_LIMIT = 1 << 30 };

rp_json *rp_json_field(const rp_json *record, const char *key) { return json_object_object_get(record, key); }

const char *rp_json_text(const rp_json *record, const char *key)
{
    rp_json *field = rp_json_field(record, key);
    return json_object_is_type(field, json_type_string) ? json_object_get_string(field) : "";
}

int64_t rp_json_int(const rp_json *record, const char *key)
{
    return json_object_get_int64(rp_json_field(record, key));
}

size_t rp_json_length(const rp_json *array)
{
    return json_object_is_type(array, json_type_array) ? json_object_array_length(array) : 0;
}

rp_json *rp_json_slice(const rp_json *array, size_t first, size_t end)
{
    rp_json *slice = json_object_new_array();
    while (first < end) rp_json_push(slice, json_object_get(rp_json_at(array, first++)));
    return slice;
}

rp_json *rp_json_from_ints(const int *numbers, size_t count)
{
    rp_json *array = json_object_new_array();
    for (size_t i = 0; i < count; i++) rp_json_push(array, numbers[i]);
    return array;
}

char **rp_json_to_vector(const rp_json *array)
{
    char **strings = rp_zalloc(rp_json_length(array) + 1, sizeof *strings), **next = strings;
    RP_JSON_EACH (element, array) *next++ = (char *)json_object_get_string(element);
    return strings;
}

void rp_json_push_words(rp_json *array, const char *words)
{
    RP_AUTO char *copy = rp_strdup(words);
    for (char *rest = copy, *word; (word = strtok_r(rest, " \t", &rest));) rp_json_push(array, word);
}

rp_json *rp_json_load(const char *path, rp_why *why)
{
    RP_AUTO char *text = rp_read_file(path, FILE_LIMIT, NULL);
    rp_json *value = text ? json_tokener_parse(text) : NULL;
    if (!text) rp_fail_unreadable(why, path);
    else if (!value) rp_fail_corrupt(why, path, "it is not complete JSON");
    return value;
}

int rp_json_store(const char *path, rp_json *value, rp_why *why)
{
    int style = JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_NOSLASHESCAPE;
    RP_AUTO char *text = rp_format("%s\n", json_object_to_json_string_ext(value, style));
    return rp_replace_file(path, text, strlen(text), why);
}

rp_json *rp_json_at(const rp_json *array, size_t index)
{
    return index < rp_json_length(array) ? json_object_array_get_idx(array, index) : NULL;
}
