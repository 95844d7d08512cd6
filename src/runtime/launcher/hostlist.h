/* Lists of hosts, as users and batch systems write them. */
#ifndef RP_RUNTIME_LAUNCHER_HOSTLIST_H
#define RP_RUNTIME_LAUNCHER_HOSTLIST_H

#include "util/json.h"

#include <stdbool.h>
#include <stdlib.h>

enum { RP_HOST_LIMIT = 1 << 20 };

typedef struct {
    char *name, *user; /* the user may be NULL */
    int port;          /* of its remote shell, or 0 */
    int slots;         /* 0: one for each core */
    int max_slots;     /* 0: no limit */
    bool stated;       /* the slots were written as a number, and not counted from mentions */
    bool excluded;
} rp_listed_host;

/* Each host once, in the order of first mention. Names are compared without case. All zeroes is an empty list. */
typedef struct {
    rp_listed_host *hosts;
    int count;
    rp_json *index;
} rp_hostlist;

#define RP_AUTO_HOSTLIST __attribute__((cleanup(rp_hostlist_clear)))
void rp_hostlist_clear(rp_hostlist *list);

/* Finds or adds a host. Fails for a name that no host can have. The result is valid until the next call. */
rp_listed_host *rp_hostlist_enter(rp_hostlist *list, const char *name, rp_why *why);

/* Both add to the list. The forms +nN and +e[:N] name hosts of `within`. */
int rp_hostlist_parse_option(rp_hostlist *list, const char *text, const rp_hostlist *within, rp_why *why);
int rp_hostlist_read_file(rp_hostlist *list, const char *path, const rp_hostlist *within, rp_why *why);

/* Drops the excluded hosts. If `within` is not empty, it limits the list and gives the slots that the list does not
 * lower; a list that only excludes then stands for all the rest. `what` names `within` in messages. */
int rp_hostlist_narrow(rp_hostlist *list, const rp_hostlist *within, const char *what, rp_why *why);

#endif
