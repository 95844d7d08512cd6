#include "ckpt/inspect.h"

#include "cr/files/generations.h"
#include "cr/image.h"
#include "cr/store.h"
#include "runtime/launcher/job.h"
#include "runtime/launcher/snapshots.h"
#include "util/memory.h"

#include <stdio.h>
#include <time.h>

static int read_snapshot(int sequence, const rp_json *manifest, rp_why *why)
{
    RP_AUTO char *snapshot = rp_store_path(rp_job.origin, sequence, false);
    for (int rank = 0; rank < rp_json_int(manifest, "size"); rank++)
        if (rp_image_verify(snapshot, rank, why)) return -1;
    rp_history history = {rp_job.origin, (int)rp_json_int(manifest, "generation")};
    RP_AUTO_JSON rp_json *changes = json_object_new_object();
    if (rp_generations_check(history.store, history.first, why) ||
        rp_undo_read(changes, &history, 1, RP_JOURNAL_SHARED, NULL, true, why))
        return -1;
    return rp_undo_check(changes, why);
}

/* The mark keeps a corrupt snapshot from being counted among those that are kept. */
static int verify(int sequence, const rp_json *manifest, rp_why *why)
{
    int result = read_snapshot(sequence, manifest, why);
    if (!result || why->code == RP_ERROR_CORRUPT) rp_store_mark_corrupt(rp_job.origin, sequence, result);
    return result;
}

static void show(const rp_json *manifest)
{
    char when[64];
    time_t taken = rp_json_int(manifest, "time");
    strftime(when, sizeof when, "%F %T %Z", localtime(&taken));
    RP_AUTO char *report = rp_report_text(rp_json_field(manifest, "report"));
    printf("Seq: %d\n\tEnd Timestamp  : %s\n\tProcesses: %d\n\tHosts:", (int)rp_json_int(manifest, "sequence"), when,
           (int)rp_json_int(manifest, "size"));
    RP_JSON_EACH (host, rp_json_field(manifest, "hosts")) printf(" %s", rp_json_text(host, "name"));
    printf("\n\tCommand:");
    RP_JSON_EACH (program, rp_json_field(manifest, "programs"))
        RP_JSON_EACH (word, rp_json_field(program, "argv"))
            printf("%s %s", program_at && !word_at ? " :" : "", json_object_get_string(word));
    printf("\n\tParent: %d\n\tCost: %s\n", (int)rp_json_int(manifest, "parent"), report);
}

int rp_inspect(void)
{
    rp_why why;
    if (rp_snapshots_find(&why)) rp_die("%s", why.text);
    RP_AUTO int *sequences = rp_store_list(rp_job.origin, &why);
    if (!sequences) rp_die("%s", why.text);
    RP_AUTO_JSON rp_json *manifests = json_object_new_array();
    int status = 0;
    for (const int *each = sequences; *each >= 0; each++) {
        if (rp_job.sequence_is_named && *each != rp_job.sequence) continue;
        rp_json *manifest = rp_store_manifest(rp_job.origin, *each, &why);
        if (manifest) rp_json_push(manifests, manifest);
        if (!manifest || (rp_job.verify && verify(*each, manifest, &why)))
            rp_say("snapshot %d: %s", *each, why.text), status = 1;
        else if (rp_job.verify && !rp_job.json) printf("Snapshot %d is whole.\n", *each);
    }
    if (rp_job.json)
        return puts(
                   json_object_to_json_string_ext(manifests, JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_NOSLASHESCAPE)),
               status;
    if (rp_job.info) printf("Sequences: %zu\n", rp_json_length(manifests));
    RP_JSON_EACH (manifest, rp_job.info ? manifests : NULL) show(manifest);
    return status;
}
