#include "cr/record.h"

#include "cr/checksum.h"
#include "util/file.h"

#include <string.h>

/* Over the record's compact form, with its keys in their stored order. */
static rp_checksum checksum_of_record(rp_json *record)
{
    const char *text = json_object_to_json_string_ext(record, JSON_C_TO_STRING_NOSLASHESCAPE);
    return rp_checksum_of(text, strlen(text));
}

int rp_record_store(const char *path, rp_json *record, rp_why *why)
{
    RP_AUTO_JSON rp_json *sealed = json_object_new_object();
    rp_checksum sum = checksum_of_record(record);
    rp_json_set(sealed, "checksum", sum.text);
    rp_json_set(sealed, "record", json_object_get(record));
    return rp_json_store(path, sealed, why);
}

rp_json *rp_record_load(const char *path, rp_why *why)
{
    RP_AUTO_JSON rp_json *sealed = rp_json_load(path, why);
    if (!sealed) return NULL;
    rp_json *record = rp_json_field(sealed, "record");
    rp_checksum sum = checksum_of_record(record);
    if (record && !strcmp(sum.text, rp_json_text(sealed, "checksum"))) return json_object_get(record);
    rp_fail_corrupt(why, path, "its checksum is wrong");
    return NULL;
}
