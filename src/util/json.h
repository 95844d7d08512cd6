/* Shorthand over json-c for records: objects with known keys. A missing or mistyped field reads as empty or 0. */
#ifndef RP_UTIL_JSON_H
#define RP_UTIL_JSON_H

#include "util/status.h"

#include <json.h>
#include <stdint.h>

typedef struct json_object rp_json;

/* Drops a variable's reference at the end of its scope. */
#define RP_AUTO_JSON __attribute__((cleanup(rp_json_drop)))
static inline void rp_json_drop(rp_json **value) { json_object_put(*value); }

static inline rp_json *rp_json_wrap(rp_json *value) { return value; }
static inline rp_json *rp_json_wrap_text(const char *text) { return text ? json_object_new_string(text) : NULL; }

/* A new JSON value from a C one. An rp_json passes through, and its reference with it. */
#define RP_JSON(value)                                                                                                 \
    _Generic((value), rp_json * : rp_json_wrap, char * : rp_json_wrap_text, const char * : rp_json_wrap_text,          \
             double : json_object_new_double, default : json_object_new_int64)(value)

#define rp_json_set(record, key, value) json_object_object_add(record, key, RP_JSON(value))
#define rp_json_push(array, value) json_object_array_add(array, RP_JSON(value))

/* Borrowed references, valid as long as their container. */
rp_json *rp_json_field(const rp_json *record, const char *key);
const char *rp_json_text(const rp_json *record, const char *key) __attribute__((returns_nonnull));
int64_t rp_json_int(const rp_json *record, const char *key);
size_t rp_json_length(const rp_json *array);
rp_json *rp_json_at(const rp_json *array, size_t index);

/* Visits each element of an array, which may be NULL. */
#define RP_JSON_EACH(element, array)                                                                                   \
    for (size_t element##_at = 0; element##_at < rp_json_length(array); element##_at++)                                \
        for (rp_json * (element) = rp_json_at(array, element##_at); element; (element) = NULL)

/* Visits each value of a record. */
#define RP_JSON_VALUES(value, record)                                                                                  \
    for (struct lh_entry *value##_entry = lh_table_head(json_object_get_object(record)); value##_entry;                \
         value##_entry = lh_entry_next(value##_entry))                                                                 \
        for (rp_json * (value) = lh_entry_v(value##_entry); value; (value) = NULL)

/* A new array of the elements from `first` to before `end`. */
rp_json *rp_json_slice(const rp_json *array, size_t first, size_t end);

rp_json *rp_json_from_ints(const int *numbers, size_t count);

/* Between JSON arrays and vectors ended by NULL. The vector is to be freed, and borrows the array's strings. */
char **rp_json_to_vector(const rp_json *array);

/* Adds each word of a text that has spaces or tabs between them. */
void rp_json_push_words(rp_json *array, const char *words);

rp_json *rp_json_load(const char *path, rp_why *why);
int rp_json_store(const char *path, rp_json *value, rp_why *why); /* atomic and durable */

#endif
