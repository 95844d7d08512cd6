#include "util/status.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* Lustre reports an evicted client as ESHUTDOWN or ENOTCONN, and a soft NFS mount a silent server as ETIMEDOUT. */
bool rp_is_io_error(int errno_value)
{
    return errno_value == EIO || errno_value == ESTALE || errno_value == ETIMEDOUT || errno_value == ESHUTDOWN ||
           errno_value == ENOTCONN || errno_value == EREMOTEIO;
}

static void format_error(rp_why *why, rp_error_code code, const char *suffix, const char *format, va_list arguments)
{
    int saved_errno = errno;
    rp_why result = {.code = code};
    vsnprintf(result.text, sizeof result.text, format, arguments);
    strncat(result.text, suffix, sizeof result.text - 1 - strlen(result.text));
    *why = result;
    errno = saved_errno;
}

void rp_set_error(rp_why *why, rp_error_code code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    format_error(why, code, "", format, arguments);
    va_end(arguments);
}

void rp_explain(rp_why *why, const char *format, ...)
{
    rp_error_code code = rp_is_io_error(errno) && strstr(format, "%m") ? RP_ERROR_IO : RP_ERROR_OTHER;
    va_list arguments;
    va_start(arguments, format);
    format_error(why, code, "", format, arguments);
    va_end(arguments);
}

void rp_prefix_error(rp_why *why, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    format_error(why, why->code, why->text, format, arguments);
    va_end(arguments);
}

static void say(const char *format, va_list arguments)
{
    char text[2 * sizeof(rp_why)];
    vsnprintf(text, sizeof text, format, arguments);
    dprintf(STDERR_FILENO, "%s: %s\n", program_invocation_short_name, text);
}

void rp_say(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say(format, arguments);
    va_end(arguments);
}

void rp_die(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say(format, arguments);
    va_end(arguments);
    _exit(1);
}
