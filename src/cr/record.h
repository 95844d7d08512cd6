/* A JSON record in a file that holds its own checksum. */
#ifndef RP_CR_RECORD_H
#define RP_CR_RECORD_H

#include "util/json.h"

int rp_record_store(const char *path, rp_json *record, rp_why *why);
rp_json *rp_record_load(const char *path, rp_why *why);

#endif
