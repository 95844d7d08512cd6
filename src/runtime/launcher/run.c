#include "runtime/launcher/run.h"

#include "cr/checksum.h"
#include "cr/record.h"
#include "runtime/launcher/home.h"
#include "runtime/launcher/job.h"
#include "util/memory.h"

#include <errno.h>
#include <unistd.h>

static char *run_path(void) { return rp_format("%s/run.json", rp_job.store); }

rp_json *rp_run_load(rp_why *why)
{
    RP_AUTO char *path = run_path();
    rp_json *run = rp_record_load(path, why);
    return !run && why->code == RP_ERROR_CORRUPT ? json_object_new_object() : run;
}

int rp_run_store(int status, rp_why *why)
{
    RP_AUTO char *path = run_path();
    RP_AUTO_JSON rp_json *run = json_object_new_object();
    rp_json_set(run, "programs", json_object_get(rp_job.programs));
    if (rp_home_describe(run, why)) return -1;
    if (status != RP_RUN_UNFINISHED) rp_json_set(run, "status", status);
    return rp_record_store(path, run, why);
}

int rp_run_remove(rp_why *why)
{
    RP_AUTO char *path = run_path();
    return unlink(path) && errno != ENOENT ? rp_fail(why, "cannot remove %s: %m", path) : 0;
}

int rp_run_match(const rp_json *asked, const rp_json *recorded, rp_why *why)
{
    bool same = rp_json_length(asked) == rp_json_length(recorded);
    rp_why command = {.text = ""};
    RP_JSON_EACH (program, recorded) {
        const rp_json *ours = rp_json_at(asked, program_at);
        int64_t count = rp_json_int(program, "count");
        same &= json_object_equal(rp_json_field(ours, "argv"), rp_json_field(program, "argv")) &&
                (!rp_json_int(ours, "count") || !count || rp_json_int(ours, "count") == count);
        if (program_at) rp_explain(&command, "%s :", command.text);
        if (count) rp_explain(&command, "%s -n %d", command.text, (int)count);
        RP_JSON_EACH (word, rp_json_field(program, "argv"))
            rp_explain(&command, "%s %s", command.text, json_object_get_string(word));
    }
    return same
               ? 0
               : rp_fail(why, "%s holds a run of another command (%.1000s); give that one, or choose another directory",
                         rp_job.store, command.text + 1);
}
