/* Run-time parameters. They are declared in params.def and read as fields of rp_params. */
#ifndef RP_UTIL_PARAMS_H
#define RP_UTIL_PARAMS_H

#include "util/algorithms.h"
#include "util/status.h"

#include <stdbool.h>
#include <stdint.h>

typedef const char *rp_param_TEXT;
typedef const char *rp_param_CHOICE; /* one of the choices, in lower case */
typedef bool rp_param_BOOLEAN;
typedef int64_t rp_param_INTEGER;
typedef int64_t rp_param_COUNT;     /* above 0 */
typedef int64_t rp_param_ALGORITHM; /* the place of one of the choices */
typedef int64_t rp_param_SIZE;
typedef double rp_param_DURATION; /* seconds */
typedef double rp_param_PERIOD;   /* seconds, above 0 */

extern struct rp_params {
#define RP_PARAM(name, type, ...) rp_param_##type name;
#include "util/params.def"
#undef RP_PARAM
} rp_params;

/* Where a value came from. A later source overrides an earlier one, whatever the order of the calls. */
typedef enum {
    RP_FROM_DEFAULT,
    RP_FROM_SYSTEM_FILE,
    RP_FROM_USER_FILE,
    RP_FROM_SNAPSHOT,
    RP_FROM_TUNE_FILE,
    RP_FROM_ENVIRONMENT,
    RP_FROM_COMMAND_LINE,
    RP_FROM_OVERRIDE_FILE,
    RP_FROM_PROGRAM,
} rp_param_source;

typedef struct {
    const char *name, *type, *initial, *choices, *other_names, *help;
    int (*parse)(const char *text, const char *choices, void *field, rp_why *why);
    void *field;
    char *text; /* the current value, as it was written */
    rp_param_source source;
} rp_param;

/* The whole table, ended by an entry without a name. */
extern rp_param rp_param_table[];

/* Finds a parameter by any of its names, ignoring case. Returns NULL for a name that is not ours. */
rp_param *rp_param_find(const char *name);

/* Sets a parameter. A name that is not ours is accepted and ignored, since it may be meant for another MPI. */
int rp_param_set(const char *name, const char *value, rp_param_source source, rp_why *why);

/* Applies "name = value" lines, which it cuts up in place. `origin` names the text in messages. */
int rp_params_parse(char *text, const char *origin, rp_param_source source, rp_why *why);

int rp_params_read_file(const char *path, rp_param_source source, rp_why *why);

/* Applies the OMPI_MCA_* variables. */
int rp_params_read_environment(rp_why *why);

/* Applies the environment, the user's file, and the files of the installation in `sysconfdir` if that is not NULL. */
int rp_params_load(const char *sysconfdir, rp_why *why);

/* Every value from `least` or a later source, in the form that rp_params_parse reads. The caller frees it. */
char *rp_params_dump(rp_param_source least);

const char *rp_param_source_name(rp_param_source source);

#endif
