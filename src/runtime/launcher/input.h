/* The launcher's own standard input, and where a snapshot has left it. A silent writer never blocks the event loop. */
#ifndef RP_RUNTIME_LAUNCHER_INPUT_H
#define RP_RUNTIME_LAUNCHER_INPUT_H

#include "util/json.h"

#include <stdbool.h>

/* 0 bytes: the end. */
typedef void rp_input_taker(const void *bytes, size_t size);

void rp_input_open(rp_input_taker *take);

/* Input is read one piece for each call of rp_input_want, and only while it is not held. */
void rp_input_want(void);
void rp_input_hold(bool held);

/* How far the input has been read, for a snapshot, and going on from there. */
rp_json *rp_input_mark(void);
int rp_input_seek(const rp_json *mark, rp_why *why);

/* For a job that may recover: input is kept from here on, until a later mark is committed. */
void rp_input_keep(void);
void rp_input_commit(const rp_json *mark);

/* Goes back to a committed mark, or to the start if that is NULL. */
int rp_input_rewind(const rp_json *mark, rp_why *why);

#endif
