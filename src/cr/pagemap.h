/* CRIU's list of the pages that it has dumped from one process. Their contents follow each other in pages-ID.img. */
#ifndef RP_CR_PAGEMAP_H
#define RP_CR_PAGEMAP_H

#include "util/status.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Decides about a run of pages. Returns true to leave it in the list. */
typedef bool rp_run_filter(void *context, uint64_t address, uint64_t size);

/* Rewrites the image with only the runs that the filter keeps. Returns the ID of its pages, or -1. */
int rp_pagemap_filter(const char *path, rp_run_filter *keeps, void *context, rp_why *why);

typedef struct {
    uint64_t address, size;
} rp_page_run;

/* Replaces the image's runs. Returns the ID of its pages, or -1. */
int rp_pagemap_replace(const char *path, const rp_page_run *runs, size_t count, rp_why *why);

/* CRIU 4.2 has moved the length of a run to a new field, and older versions read it as 0. This gives all such images in
 * `directory` both fields. */
int rp_pagemap_make_portable(const char *directory, rp_why *why);

#endif
