#include "mpi/error.h"

#include "mpi/face.h"
#include "util/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static const char *const class_texts[] = {RP_ERROR_TEXTS};

static _Thread_local struct {
    int code;
    rp_why details;
} latest;

typedef struct {
    int class; /* 0 once removed */
    char *text;
} added_code;

static added_code *added;
static int added_count;

void rp_error_note(int class, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(latest.details.text, sizeof latest.details.text, format, arguments);
    va_end(arguments);
    latest.code = class;
}

void rp_error_attribute(int code, const char *function)
{
    if (latest.code == code) rp_explain(&latest.details, "%s: %s", function, latest.details.text);
    else rp_error_note(code, "%s failed", function);
}

static added_code *find_added(int code)
{
    int64_t index = (int64_t)code - RP_ERR_LASTCODE - 1;
    return index >= 0 && index < added_count && added[index].class ? &added[index] : NULL;
}

static int unknown_code(int code) { return rp_error(RP_ERR_ARG, "%d is not an error code that fits here", code); }

int rp_error_class(int code, int *class)
{
    const added_code *own = find_added(code);
    if (!own && code != RP_ERR_LASTCODE && (code < 0 || code >= (int)RP_LENGTH(class_texts))) return unknown_code(code);
    *class = own ? own->class : code;
    return RP_SUCCESS;
}

int rp_error_of_callback(int their_code, const char *which)
{
    int ours = rp_face_error_in(their_code), class;
    if (!their_code) return RP_SUCCESS;
    return rp_error(rp_error_class(ours, &class) ? RP_ERR_OTHER : ours, "%s callback returned %d", which, their_code);
}

int rp_error_string(int code, char *text, int room, int *length)
{
    int class;
    RP_TRY(rp_error_class(code, &class));
    const added_code *own = find_added(code);
    if (own) return rp_give_string(own->text ? own->text : "", text, room, length);
    const char *general = code == RP_ERR_LASTCODE ? "MPI_ERR_LASTCODE: the last standard code" : class_texts[code];
    RP_AUTO char *full = code && latest.code == code ? rp_format("%s (%s)", latest.details.text, general) : NULL;
    return rp_give_string(full ? full : general, text, room, length);
}

int rp_error_last_code(void) { return RP_ERR_LASTCODE + added_count; }

int rp_error_add_class(int *class)
{
    RP_APPEND(added, added_count, (added_code){.class = rp_error_last_code() + 1});
    *class = rp_error_last_code();
    return RP_SUCCESS;
}

int rp_error_add_code(int class, int *code)
{
    int its_class;
    if (!class || rp_error_class(class, &its_class) || its_class != class) return unknown_code(class);
    RP_APPEND(added, added_count, (added_code){.class = class});
    *code = rp_error_last_code();
    return RP_SUCCESS;
}

int rp_error_set_string(int code, const char *text_or_null)
{
    added_code *own = find_added(code);
    if (!own) return unknown_code(code);
    free(own->text);
    own->text = text_or_null ? rp_strdup(text_or_null) : NULL;
    return RP_SUCCESS;
}

int rp_error_remove(int code, int is_class)
{
    added_code *own = find_added(code);
    if (!own || (own->class == code) != is_class) return unknown_code(code);
    int in_use = own->text != NULL;
    for (int i = 0; i < added_count; i++) in_use |= &added[i] != own && added[i].class == code;
    if (in_use) return rp_error(RP_ERR_ARG, "error code %d still has a string or codes of its own", code);
    own->class = 0;
    while (added_count && !added[added_count - 1].class) added_count--;
    return RP_SUCCESS;
}

int rp_give_string(const char *text, char *out, int room, int *length)
{
    int wanted = snprintf(out, room, "%s", text);
    *length = RP_MIN(wanted, room - 1);
    return RP_SUCCESS;
}
