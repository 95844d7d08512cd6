#include "cr/code.h"

#include "util/file.h"
#include "util/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static int copy_library(const char *source, const char *target, const char *name, rp_why *why)
{
    RP_AUTO char *from_path = rp_format("%s/%s", source, name), *to_path = rp_format("%s/%s", target, name);
    RP_AUTO_FD int from = open(from_path, O_RDONLY | O_CLOEXEC),
                   to = open(to_path, O_WRONLY | O_CREAT | O_CLOEXEC, 0500);
    struct stat info;
    if (from < 0 || to < 0 || fstat(from, &info) || rp_copy_range(from, 0, to, 0, info.st_size) || fsync(to))
        return rp_fail(why, "cannot copy %s to %s: %m", from_path, target);
    return 0;
}

/* The checksum of a list of the files' checksums and names. */
static int name_of(const char *directory, rp_checksum *name, rp_why *why)
{
    RP_AUTO char **libraries = rp_list_optional_directory(directory, why);
    if (!libraries) return -1;
    RP_AUTO char *contents = rp_strdup("");
    for (char **library = libraries; *library; library++) {
        RP_AUTO char *path = rp_format("%s/%s", directory, *library), *before = contents;
        rp_checksum sum = {""};
        int result = rp_checksum_file(path, &sum, why);
        contents = rp_format("%s%s %s\n", before, sum.text, *library);
        if (result) return -1;
    }
    *name = rp_checksum_of(contents, strlen(contents));
    return 0;
}

char *rp_code_in_store(const char *snapshot, const char *name) { return rp_format("%s/../code/%s", snapshot, name); }

int rp_code_verify(const char *snapshot, const char *name, rp_why *why)
{
    RP_AUTO char *stored = rp_code_in_store(snapshot, name);
    rp_checksum found;
    if (name_of(stored, &found, why)) return -1;
    return strcmp(found.text, name) != 0 ? rp_fail_corrupt(why, stored, "its checksum is wrong") : 0;
}

static int fill(const char *source, const char *draft, const char *parent, rp_checksum *name, rp_why *why)
{
    RP_AUTO char **libraries = rp_list_directory(source);
    if (!libraries) return rp_fail(why, "cannot read %s: %m", source);
    for (char **library = libraries; *library; library++)
        if (copy_library(source, draft, *library, why)) return -1;
    if (name_of(draft, name, why) || rp_sync_path(draft, why)) return -1;
    RP_AUTO char *target = rp_format("%s/%s", parent, name->text);
    if (rename(draft, target) && errno != ENOTEMPTY && errno != EEXIST)
        return rp_fail(why, "cannot create %s: %m", target);
    return rp_sync_path(parent, why);
}

int rp_code_copy(const char *source, const char *parent, rp_checksum *name, rp_why *why)
{
    RP_AUTO char *draft = rp_format("%s/draft.XXXXXX", parent);
    if (rp_make_directory(parent, why)) return -1;
    if (!mkdtemp(draft)) return rp_fail(why, "cannot create a directory in %s: %m", parent);
    int result = fill(source, draft, parent, name, why);
    rp_remove_tree(draft);
    return result;
}
