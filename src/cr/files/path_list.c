#include "cr/files/path_list.h"

#include "cr/checksum.h"
#include "util/file.h"
#include "util/memory.h"
#include "util/nfs.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

int rp_path_list_add(const char *list, const char *path, rp_why *why)
{
    rp_checksum name = rp_checksum_of(path, strlen(path));
    RP_AUTO char *entry = rp_format("%s/%s", list, name.text);
    if (rp_revalidate_parents(entry)) return rp_fail(why, "cannot examine %s: %m", list);
    if (rp_make_directory(list, why)) return -1;
    return symlink(path, entry) && errno != EEXIST ? rp_fail(why, "cannot create %s: %m", entry) : 0;
}

int rp_path_list_read(const char *list, rp_json *paths, rp_why *why)
{
    if (rp_revalidate_parents(list)) return rp_fail(why, "cannot examine %s: %m", list);
    RP_AUTO char **names = rp_list_optional_directory(list, why);
    if (!names) return -1;
    for (char **name = names; *name; name++) {
        RP_AUTO char *entry = rp_format("%s/%s", list, *name);
        char path[PATH_MAX] = "";
        if (readlink(entry, path, sizeof path - 1) < 0) return rp_fail(why, "cannot read %s: %m", entry);
        rp_json_set(paths, path, true);
    }
    return 0;
}
