/* MPI_T. The control variables are the parameters, and the performance variables the counters. There are no
 * enumerations, events or sources. All is called outside the gate, and any result that describes something may be NULL.
 */
#ifndef RP_MPI_TOOL_H
#define RP_MPI_TOOL_H

#include "mpi/error.h"

#include <stdbool.h>

int rp_tool_init(void);
int rp_tool_finalize(void);

/* Fails unless the interface is initialized. All that follows relies on this check. */
int rp_tool_check(void);

typedef enum { RP_CVARS, RP_PVARS, RP_CATEGORIES, RP_EVENTS } rp_tool_list;

int rp_tool_count(rp_tool_list list);
int rp_tool_find(rp_tool_list list, const char *name, int *index);

typedef struct {
    char *text;
    int *room;
} rp_tool_text;

int rp_tool_describe(rp_tool_list list, int index, rp_tool_text name, rp_tool_text help);

/* What a category holds of a list. `indexes` has room for `room`. */
int rp_category_members(int category, rp_tool_list list, int room, int *indexes, int *count);
int rp_category_sizes(int category, int *cvars, int *pvars, int *categories);

/* `type` and `enumeration` point to the program's handles. */
int rp_cvar_traits(int index, int *verbosity, void *type, void *enumeration, int *binding, int *scope);
int rp_cvar_open(int index, void *handle, int *count);
int rp_cvar_read(const void *handle, void *value);
int rp_cvar_write(void *handle, const void *value);

int rp_pvar_class(int index);
int rp_pvar_traits(int index, int *verbosity, int *class, void *type, void *enumeration, int *binding, int *read_only,
                   int *continuous, int *atomic);

/* A counter's handle counts while it is started. A level is continuous, and can only be read. */
typedef enum {
    RP_PVAR_START,
    RP_PVAR_STOP,
    RP_PVAR_READ,
    RP_PVAR_WRITE,
    RP_PVAR_RESET,
    RP_PVAR_READ_RESET
} rp_pvar_action;

int rp_pvar_session_open(void *session);
int rp_pvar_session_close(void *session);
int rp_pvar_open(void *session, int index, void *handle, int *count);
int rp_pvar_close(void *session, void *handle);
int rp_pvar_act(void *session, void *handle, bool all, rp_pvar_action action, void *value);

#endif
