#include "unit.h"

#include "util/memory.h"
#include "util/params.h"

#include <string.h>

static const char *gap(void) { return ONE_OF("", " ", "\t", "   "); }

PROPERTY(spacing_case_and_comments_change_nothing, 50)
{
    rp_why why;
    int limit = draw(1000);
    RP_AUTO char *text = rp_format("%s# one\n\n%s%s%s=%s%dK%s\n%s\nother_mpi = 3\nbtl%s=%s%s", gap(), gap(),
                                   ONE_OF("pml_unexpected_limit", "PML_Unexpected_Limit"), gap(), gap(), limit,
                                   ONE_OF("", " ", " # two"), gap(), gap(), gap(), ONE_OF("self,sm", "\"self,sm\"\n"));
    ck_assert(!rp_params_parse(text, "file", RP_FROM_USER_FILE, &why));
    ck_assert_int_eq(rp_params.pml_unexpected_limit, limit * 1024L);
    ck_assert_str_eq(rp_params.btl, "self,sm");
}

PROPERTY(the_highest_source_wins_in_any_order, 20)
{
    rp_why why;
    int highest = 0;
    for (int i = 0; i < 5; i++) {
        int source = 1 + draw(RP_FROM_OVERRIDE_FILE);
        RP_AUTO char *value = rp_format("%d", source);
        ck_assert(!rp_param_set("pml_unexpected_limit", value, source, &why));
        highest = RP_MAX(highest, source);
    }
    ck_assert_int_eq(rp_params.pml_unexpected_limit, highest);
}

PROPERTY(a_dump_reads_back, 5)
{
    rp_why why;
    for (int i = 0; i < 1000; i++) {
        RP_AUTO char *value = draw_text("a =#\"'\t/", 12);
        REQUIRE(!rp_param_set("crs_criu_path", value, RP_FROM_COMMAND_LINE, &why));
        RP_AUTO char *dump = rp_params_dump(RP_FROM_COMMAND_LINE);
        REQUIRE(!rp_param_set("crs_criu_path", "other", RP_FROM_COMMAND_LINE, &why));
        REQUIRE(!rp_params_parse(dump, "dump", RP_FROM_COMMAND_LINE, &why) && !strcmp(rp_params.crs_criu_path, value));
    }
}

PROPERTY(every_refusal_names_its_line, 5)
{
    for (int i = 0; i < 2000; i++) {
        rp_why why;
        RP_AUTO char *junk = draw_text("ab1 =#\"\t", 10);
        RP_AUTO char *text = rp_format("btl = sm\n\n%s%s\n", ONE_OF("", "mpi_yield_when_idle="), junk);
        REQUIRE(!rp_params_parse(text, "file", RP_FROM_USER_FILE, &why) || !strncmp(why.text, "file, line 3: ", 14));
    }
}
