#include "unit.h"

#include "util/file.h"
#include "util/memory.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

typedef struct {
    char *name;
    TCase *cases;
} suite;

static suite *suites;
static int suite_count;

void enroll(const char *file, const TTest *test, int seeds)
{
    const char *base = strrchr(file, '/') + 1;
    RP_AUTO char *name = rp_format("%.*s", (int)strcspn(base, "."), base);
    if (!suite_count || strcmp(suites[suite_count - 1].name, name) != 0)
        RP_APPEND(suites, suite_count, (suite){rp_strdup(name), tcase_create("all")});
    tcase_set_timeout(suites[suite_count - 1].cases, 120);
    tcase_add_loop_test(suites[suite_count - 1].cases, test, 0, seeds);
}

void seed_draws(int seed) { srandom(seed + 1); }

int draw(int bound) { return (int)(random() % bound); }

char *draw_text(const char *alphabet, int most)
{
    int length = draw(most + 1);
    char *text = rp_zalloc(length + 1, 1);
    for (int i = 0; i < length; i++) text[i] = alphabet[draw((int)strlen(alphabet))];
    return text;
}

const char *file_with(const void *bytes, size_t size)
{
    static char path[32];
    static int fd = -1;
    rp_close(&fd);
    fd = memfd_create("unit", 0);
    REQUIRE(!rp_write_all(fd, bytes, size));
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    return path;
}

int main(int argc, char **argv)
{
    if (argc > 1 && !strcmp(argv[1], "--list")) {
        for (int i = 0; i < suite_count; i++) puts(suites[i].name);
        return 0;
    }
    SRunner *runner = srunner_create(NULL);
    for (int i = 0; i < suite_count; i++) {
        Suite *made = suite_create(suites[i].name);
        suite_add_tcase(made, suites[i].cases);
        srunner_add_suite(runner, made);
    }
    srunner_run_all(runner, CK_ENV);
    int failed = srunner_ntests_failed(runner) || !srunner_ntests_run(runner);
    srunner_free(runner);
    return failed;
}
