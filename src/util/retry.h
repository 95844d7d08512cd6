/* How often, and after what delays, an operation is repeated when it meets an I/O error. */
#ifndef RP_UTIL_RETRY_H
#define RP_UTIL_RETRY_H

#include "util/clock.h"

#include <stdbool.h>

enum { RP_IO_RETRY_LIMIT = 3 };

/* The seconds to wait when `retry_count`, which is less than RP_IO_RETRY_LIMIT, retries have been made. */
static inline double rp_get_retry_delay(int retry_count)
{
    static const double delays[RP_IO_RETRY_LIMIT] = {0.01, 0.5, 4};
    return delays[retry_count];
}

/* Called after a failed attempt, with `*retry_count` 0 at first. If the failure `is_io_error` and a retry is left,
 * sleeps, counts the retry and returns true. */
static inline bool rp_wait_for_retry(bool is_io_error, int *retry_count)
{
    if (!is_io_error || *retry_count >= RP_IO_RETRY_LIMIT) return false;
    struct timespec delay = rp_timespec_of((int64_t)(rp_get_retry_delay((*retry_count)++) * RP_SECOND));
    nanosleep(&delay, NULL);
    return true;
}

#endif
