/* Failures and messages. A function that can fail returns 0, or -1 with the cause in the caller's rp_why. */
#ifndef RP_UTIL_STATUS_H
#define RP_UTIL_STATUS_H

#include <stdbool.h>

#define RP_PRINTF(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))
#define RP_INLINE static inline __attribute__((always_inline))
#define rp_likely(x) __builtin_expect(!!(x), 1)
#define rp_unlikely(x) __builtin_expect(!!(x), 0)

/* What a caller may do about a failure. Callers branch on the code, and never on the message. */
typedef enum {
    RP_ERROR_OTHER,
    RP_ERROR_IO,          /* a file system did not answer; nothing is known of the file, and a retry may succeed */
    RP_ERROR_CORRUPT,     /* a stored file is missing, or was read completely and is not what was written */
    RP_ERROR_RETRY,       /* a process is in a short-lived state that cannot be saved */
    RP_ERROR_HELD,        /* the program has disabled checkpoints for now */
    RP_ERROR_UNSUPPORTED, /* a process has a resource that a snapshot cannot hold */
    RP_ERROR_BUSY,        /* another launcher owns the snapshot directory */
} rp_error_code;

typedef struct {
    char text[2048];
    rp_error_code code;
} rp_why;

/* Whether `errno_value` is one for RP_ERROR_IO. */
bool rp_is_io_error(int errno_value);

/* Sets the code and the message of `why`. The arguments may include the old message. %m stands for errno, which is
 * preserved. */
RP_PRINTF(3) void rp_set_error(rp_why *why, rp_error_code code, const char *format, ...);

/* rp_set_error with the code RP_ERROR_OTHER, or with RP_ERROR_IO if `format` has %m and errno is an I/O error. */
RP_PRINTF(2) void rp_explain(rp_why *why, const char *format, ...);

/* Puts text in front of the message of `why`, and keeps its code. */
RP_PRINTF(2) void rp_prefix_error(rp_why *why, const char *format, ...);

/* rp_explain, rp_set_error and rp_prefix_error as expressions whose value is -1. */
#define rp_fail(...) (rp_explain(__VA_ARGS__), -1)
#define rp_fail_with(...) (rp_set_error(__VA_ARGS__), -1)
#define rp_fail_with_prefix(...) (rp_prefix_error(__VA_ARGS__), -1)

/* Writes "program: message\n" to standard error in one piece. */
RP_PRINTF(1) void rp_say(const char *format, ...);

/* Says the message and ends the process with status 1, without running exit handlers. */
RP_PRINTF(1) _Noreturn void rp_die(const char *format, ...);

#endif
