#include "runtime/launcher/petitions.h"

#include "runtime/launcher/hosts.h"
#include "runtime/launcher/job.h"
#include "runtime/launcher/placement.h"
#include "util/memory.h"

#include <string.h>

static rp_json *names, *spawns; /* the first spawn is the one that is under way */

static void reply(const rp_json *petition, bool granted, const char *text)
{
    rp_json *message = RP_MESSAGE("reply", "rank", rp_json_int(petition, "rank"));
    rp_json_set(message, "granted", granted);
    rp_json_set(message, "text", text);
    rp_hosts_send((int)rp_json_int(petition, "rank"), message, NULL, 0);
}

static rp_json *word(const rp_json *petition, size_t index)
{
    return rp_json_at(rp_json_field(petition, "words"), index);
}

static const char *text_at(const rp_json *petition, size_t index)
{
    return word(petition, index) ? json_object_get_string(word(petition, index)) : "";
}

void rp_petitions_serve(const rp_mail *mail)
{
    const rp_json *petition = mail->record;
    const char *verb = text_at(petition, 0), *name = text_at(petition, 1);
    if (!strcmp(verb, "spawn")) return (void)rp_json_push(spawns, json_object_get(mail->record));
    bool known = rp_json_field(names, name), publishing = !strcmp(verb, "publish");
    RP_AUTO char *refusal =
        rp_format("\"%.200s\" is %s in this job", name, known ? "published already" : "not published");
    reply(petition, known != publishing, known != publishing ? rp_json_text(names, name) : refusal);
    if (publishing && !known) rp_json_set(names, name, text_at(petition, 2));
    if (!strcmp(verb, "withdraw")) json_object_object_del(names, name);
}

/* Adds "programs", as those of the command line, and returns the job's size with them. */
static int64_t read_programs(rp_json *petition)
{
    rp_json *programs = json_object_new_array(), *first = rp_json_at(rp_job.programs, 0);
    int64_t end = rp_job.size;
    for (size_t at = 1; word(petition, at + 2);) {
        rp_json *program = json_object_new_object(), *argv = json_object_new_array();
        rp_json_set(program, "end", end += json_object_get_int(word(petition, at++)));
        rp_json_set(program, "directory", text_at(petition, at++));
        for (int count = json_object_get_int(word(petition, at++)); count > 0 && word(petition, at); count--)
            rp_json_push(argv, text_at(petition, at++));
        rp_json_set(program, "argv", argv);
        rp_json_set(program, "environment", json_object_get(rp_json_field(first, "environment")));
        rp_json_push(programs, program);
    }
    rp_json_set(petition, "programs", programs);
    return end;
}

bool rp_spawns_take(void)
{
    for (rp_json *next; (next = rp_json_at(spawns, 0)); json_object_array_del_idx(spawns, 0, 1)) {
        rp_why why = {.text = "no process was asked for"};
        int64_t size = read_programs(next);
        rp_json_set(next, "first", rp_job.size);
        if (size <= rp_job.size || rp_placement_grow(size, &why)) {
            reply(next, false, why.text);
            continue;
        }
        rp_json_set(next, "size", size);
        rp_hosts_assign_all();
        return true;
    }
    return false;
}

void rp_spawns_describe(rp_json *step) { rp_json_set(step, "spawn", json_object_get(rp_json_at(spawns, 0))); }

void rp_spawns_finish(void)
{
    const rp_json *done = rp_json_at(spawns, 0);
    RP_AUTO char *first = rp_format("%d", (int)rp_json_int(done, "first"));
    reply(done, true, first);
    json_object_array_del_idx(spawns, 0, 1);
}

static rp_json *copy_of(rp_json *object)
{
    rp_json *copy = NULL;
    return object && !json_object_deep_copy(object, &copy, NULL) ? copy : json_object_new_object();
}

rp_json *rp_petitions_names(void) { return copy_of(names); }

void rp_petitions_rewind(void)
{
    const rp_json *last = rp_json_at(rp_job.programs, rp_json_length(rp_job.programs) - 1);
    json_object_put(names), json_object_put(spawns);
    names = copy_of(rp_json_field(rp_job.manifest, "names"));
    spawns = json_object_new_array();
    if (rp_job.size)
        rp_job.size = (int)(rp_job.manifest ? rp_json_int(rp_job.manifest, "size") : rp_json_int(last, "end"));
}
