/* The launcher's own standard output and error. A slow reader never blocks its event loop. */
#ifndef RP_RUNTIME_LAUNCHER_CONSOLE_H
#define RP_RUNTIME_LAUNCHER_CONSOLE_H

#include "util/status.h"

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    void (*throttle)(bool on);             /* too much output is waiting, or no longer is */
    void (*broken)(int stream, int error); /* that stream takes no more */
    void (*idle)(void);                    /* all output has been written */
} rp_console_ops;

void rp_console_open(const rp_console_ops *ops);

/* To stream 1 or 2. */
void rp_console_write(int stream, const void *bytes, size_t size);

/* As rp_say, but after the output that is waiting. */
RP_PRINTF(1) void rp_console_say(const char *format, ...);

bool rp_console_is_idle(void);

#endif
