#include "cr/files/writeback.h"

#include "cr/files/path_list.h"
#include "cr/files/places.h"
#include "cr/files/written.h"
#include "util/file.h"
#include "util/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static int write_back_file(const char *path, rp_why *why)
{
    int on_nfs = rp_place_is_nfs(path);
    if (!on_nfs) return 0;
    RP_AUTO_FD int fd = on_nfs < 0 ? -1 : open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) return rp_check_presence(fd, path, why); /* the save step reports an absence */
    unsigned flags = SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE | SYNC_FILE_RANGE_WAIT_AFTER;
    return sync_file_range(fd, 0, 0, flags) ? rp_fail(why, "cannot flush the open file %s: %m", path) : 0;
}

int rp_write_back_open_files(const rp_holdings *rank, rp_why *why)
{
    RP_EACH_HOLDING (held, rank) {
        if (held->gone || *held->path != '/') continue;
        if (held->how == RP_HELD_AS_HOME) {
            RP_AUTO char *inside = rp_format("%s/.", held->path);
            rp_note_written_file_system(held->device, inside);
        } else if (held->writes && S_ISREG(held->type)) {
            rp_note_written_file_system(held->device, held->path);
            if (write_back_file(held->path, why)) return -1;
        }
    }
    return 0;
}

/* Opens the closest directory above `path` that the user can read. */
static int open_directory_above(const char *path)
{
    char directory[PATH_MAX];
    rp_place_above(path, directory);
    int fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return fd < 0 && rp_is_absence(errno) && strcmp(directory, "/") != 0 ? open_directory_above(directory) : fd;
}

int rp_sync_written_file_systems(rp_why *why)
{
    RP_AUTO_JSON rp_json *paths = json_object_new_object();
    if (rp_path_list_read(RP_WRITTEN_LIST, paths, why)) return -1;
    json_object_object_foreach (paths, path, unused) {
        (void)unused;
        RP_AUTO_FD int directory = open_directory_above(path);
        /* The first call also reports, once, any earlier writeback error of the file system, whoever's file it was. */
        int result = directory < 0 ? -1 : syncfs(directory);
        if (result && (directory < 0 || syncfs(directory)))
            return rp_fail(why, "cannot flush the file system of %s to disk: %m", path);
    }
    return 0;
}
