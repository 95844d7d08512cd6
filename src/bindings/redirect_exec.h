/* The part of the audit library that carries the variables of util/singleton_guard.h across an exec with a cleared
 * environment, as by "env -i". The next program is not redirected, so they are all that stops its MPI_Init. */
#ifndef RP_BINDINGS_REDIRECT_EXEC_H
#define RP_BINDINGS_REDIRECT_EXEC_H

#include <link.h>
#include <stdbool.h>

#define REDIRECT_FACES_NAME "REPRISE_FACES"

/* Remembers the guard variables of `environment`, the one that the process started with. */
void redirect_save_guard(char **environment);

/* For a process that has loaded Reprise's library: a program that it starts is a job of its own. */
void redirect_forget_guard(void);

/* Notes an object that the program has loaded, and returns whether its bindings need redirect_wrap_exec_function. */
bool redirect_note_object(const struct link_map *object);

/* Returns what to call in place of `function`, a definition of `name`: a wrapper, or `function` itself. */
void *redirect_wrap_exec_function(const char *name, void *function);

#endif
