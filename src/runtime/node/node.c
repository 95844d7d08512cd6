#include "runtime/node/node.h"

#include "util/memory.h"

#include <stdarg.h>
#include <stdio.h>

struct rp_node rp_node;

rp_rank *rp_node_rank(int number)
{
    return rp_node.count ? bsearch(&number, rp_node.ranks, rp_node.count, sizeof(rp_rank), rp_compare_ints) : NULL;
}

void rp_node_fail(const rp_why *failure)
{
    rp_json *message = RP_MESSAGE("failed", "text", failure->text);
    rp_json_set(message, "code", failure->code);
    rp_json_set(message, "round", rp_node.roster.round);
    rp_node_send(message);
}

void rp_node_fatal(int status, bool accident, const char *format, ...)
{
    rp_why why;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(why.text, sizeof why.text, format, arguments);
    va_end(arguments);
    rp_json *message = RP_MESSAGE("fatal", "text", why.text);
    rp_json_set(message, "status", status);
    rp_json_set(message, "accident", accident);
    rp_node_send(message);
}
