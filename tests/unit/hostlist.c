#include "unit.h"

#include "runtime/launcher/allocation.h"
#include "util/memory.h"

#include <stdio.h>
#include <string.h>

static const rp_hostlist none;
static rp_why why;

static const char *summary(const rp_hostlist *list)
{
    static char text[1 << 16];
    char *end = text;
    *end = '\0';
    for (const rp_listed_host *host = list->hosts; host < list->hosts + list->count; host++)
        end += sprintf(end, "%s=%d ", host->name, host->slots);
    return text;
}

static int read_text(rp_hostlist *list, const char *text)
{
    return rp_hostlist_read_file(list, file_with(text, strlen(text)), &none, &why);
}

static const char *gap(void) { return ONE_OF("", " ", "\t", "  "); }

PROPERTY(a_hostfile_reads_alike_however_it_is_spelt, 100)
{
    char text[8192], expected[1024] = "", *end = stpcpy(text, ONE_OF("", "\xef\xbb\xbf")), *expected_end = expected;
    const char *line_end = ONE_OF("\n", "\r\n");
    for (int host = 0, count = 1 + draw(20); host < count; host++) {
        int slots = draw(5), way = draw(3);
        expected_end += sprintf(expected_end, "node-%d.x=%d ", host, slots);
        end += sprintf(end, "%s%s%snode-%d.x", ONE_OF("", "\n", "# a\n", "/* b\nc */"), gap(), ONE_OF("", "me@"), host);
        if (slots > 1 && !way)
            for (int i = 1; i < slots; i++) end += sprintf(end, "%sNODE-%d.X", line_end, host);
        else if (slots && way == 1) end += sprintf(end, ":%d", slots);
        else if (slots)
            end += sprintf(end, " %s%s=%s%d", ONE_OF("slots", "Slots", "cpu", "COUNT"), gap(), gap(), slots);
        end += sprintf(end, "%s%s%s", ONE_OF("", "\tmax-slots=9", " slots_max = 9"), ONE_OF("", " # c", "// d", " "),
                       line_end);
    }
    RP_AUTO_HOSTLIST rp_hostlist list = {0};
    ck_assert_msg(!read_text(&list, text), "%s", why.text);
    ck_assert_str_eq(summary(&list), expected);
}

PROPERTY(no_text_gives_a_name_that_a_shell_or_ssh_would_act_on, 5)
{
    for (int i = 0; i < 3000; i++) {
        RP_AUTO char *text = draw_text("aab1-:@,[]^+n =/*#;$\n", 16);
        RP_AUTO_HOSTLIST rp_hostlist list = {0};
        if (i % 2 ? rp_hostlist_parse_option(&list, text, &none, &why) : read_text(&list, text)) continue;
        for (const rp_listed_host *host = list.hosts; host < list.hosts + list.count; host++)
            REQUIRE(*host->name && *host->name != '-' && !strpbrk(host->name, " ;$*[]/\n") && host->slots >= 0);
    }
}

EXAMPLE(the_host_option)
{
    RP_AUTO_HOSTLIST rp_hostlist list = {0};
    ck_assert(!rp_hostlist_parse_option(&list, "a,b:4, A,me@c:*,fd00::1,[fd00::2]:3", &none, &why));
    ck_assert_str_eq(summary(&list), "a=2 b=4 c=0 fd00::1=1 fd00::2=3 ");
}

EXAMPLE(a_list_only_narrows_an_allocation)
{
    static const char *const cases[][2] = {
        {"b", "b=4 "}, {"c:2,a:9", "c=2 a=4 "}, {"^b", "a=4 c=4 "}, {"+n1,+e:1", "b=4 a=4 "}, {"B.example.org", "b=4 "},
        {"d", NULL},   {"^a,^b,^c", NULL},      {"+n3", NULL}};
    RP_AUTO_HOSTLIST rp_hostlist within = {0};
    ck_assert(!rp_hostlist_parse_option(&within, "a:4,b:4,c:4", &none, &why));
    for (size_t i = 0; i < RP_LENGTH(cases); i++) {
        RP_AUTO_HOSTLIST rp_hostlist list = {0};
        bool refused = rp_hostlist_parse_option(&list, cases[i][0], &within, &why) ||
                       rp_hostlist_narrow(&list, &within, "it", &why);
        ck_assert_pstr_eq(refused ? NULL : summary(&list), cases[i][1]);
    }
}

static const char *slurm(const char *nodes, const char *counts)
{
    RP_AUTO_HOSTLIST rp_hostlist list = {0};
    setenv("SLURM_JOB_NODELIST", nodes, true);
    setenv("SLURM_TASKS_PER_NODE", counts, true);
    return rp_allocation_read(&list, &why) ? NULL : summary(&list);
}

EXAMPLE(slurm_lists)
{
    ck_assert_pstr_eq(slurm("n[08-10,3],gpu", "2(x3),1,7"), "n08=2 n09=2 n10=2 n3=1 gpu=7 ");
    ck_assert_pstr_eq(slurm("r[1-2]n[9-10]x", "4(x4)"), "r1n9x=4 r1n10x=4 r2n9x=4 r2n10x=4 ");
    ck_assert(!slurm("n[3-1]", "1") && !slurm("n[1", "1") && !slurm("n[1,]", "1") && !slurm("n", "2(x") &&
              !slurm("n", "x"));
}

PROPERTY(no_slurm_list_gives_a_host_without_slots, 5)
{
    for (int i = 0; i < 3000; i++) {
        RP_AUTO char *nodes = draw_text("n12[[]],-", 10), *counts = draw_text("102(x),", 7);
        const char *read = *counts ? slurm(nodes, counts) : NULL;
        REQUIRE(!read || (!strstr(read, "=0 ") && !strpbrk(read, "[],")));
    }
}
