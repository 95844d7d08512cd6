#include "runtime/node/post.h"

#include "cr/files/generations.h"
#include "cr/files/written.h"
#include "runtime/node/node.h"
#include "util/file.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static rp_journal_post *post;

int rp_post_open(const char *generation, rp_why *why)
{
    if (rp_make_directory(RP_WRITTEN_LIST, why)) return -1;
    RP_AUTO_FD int fd = open(RP_JOURNAL_POST, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (ftruncate(fd, sizeof *post) ||
        (post = mmap(NULL, sizeof *post, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)) == MAP_FAILED)
        return rp_fail(why, "cannot create %s: %m", RP_JOURNAL_POST);
    rp_generation_post(post, generation, rp_node.host);
    return 0;
}

void rp_post_switch(const char *generation)
{
    if (strcmp(post->generation, generation) != 0) rp_generation_post(post, generation, rp_node.host);
}
