/* What a rank's chunks are parts of. A record's "parts" has an entry for each:
 *
 *   {name, size}  a file of CRIU's. If it also has "pid", its bytes are pages of that process. A file of shared
 *                 memory may have a part for each of several processes.
 *   {pid}         the bulk of a process's memory. CRIU's lists leave it out, and it is written straight into the
 *                 restored process, so that a restart holds no second copy.
 *
 * While a snapshot is being made, "source" is the process that the pages are read from, or its twin. */
#ifndef RP_CR_PARTS_H
#define RP_CR_PARTS_H

#include "cr/freeze.h"
#include "cr/pack.h"
#include "cr/shared_memory.h"

/* Before the dump: makes CRIU throw the pages of the first `count` processes away. */
int rp_parts_divert_pages(const char *work, size_t count, rp_why *why);

/* After it: adds the parts and chunks of a process whose pages were diverted. Those that `twin` lacks are urgent. */
int rp_parts_add_process(const char *work, const rp_frozen *rank, pid_t pid, pid_t twin, rp_json *parts,
                         rp_index *index, rp_why *why);

/* Also after it: enters `runs` in CRIU's images, and adds their parts and chunks, which are urgent. */
int rp_parts_add_shared_memory(const char *work, const rp_shared_runs *runs, rp_json *parts, rp_index *index,
                               rp_why *why);

/* Then the files in the working directory. */
int rp_parts_add_files(const char *work, rp_json *parts, rp_index *index, rp_why *why);

/* What the two ends of rp_pack_store and rp_pack_fetch need. */
typedef struct {
    const char *work;
    const rp_json *parts;
    bool memory; /* for a sink: the bulk of memory, and not the files */
} rp_part_access;

rp_chunk_source rp_parts_source(rp_part_access *access, bool releasing);
rp_chunk_sink rp_parts_sink(rp_part_access *access);

/* Creates the files, full of zeroes. */
int rp_parts_create_files(const char *work, const rp_json *parts, rp_why *why);

#endif
