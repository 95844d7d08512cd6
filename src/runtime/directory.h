/* Where ranks live, as far as this daemon has had to know. A "place" is the launcher's message with one host's name,
 * ranks and card. Each daemon asks its parent, once for each rank, and remembers the answer. */
#ifndef RP_RUNTIME_DIRECTORY_H
#define RP_RUNTIME_DIRECTORY_H

#include "util/json.h"

typedef void rp_located(void *context, rp_json *place);

/* Calls `found` once, now or from rp_directory_learn. `ask` is called if nobody has asked for that rank yet. */
void rp_directory_find(int rank, void (*ask)(int rank), rp_located *found, void *context);

void rp_directory_learn(rp_json *place);

/* Ranks may have moved. */
void rp_directory_forget(void);

#endif
