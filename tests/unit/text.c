#include "unit.h"

#include "util/memory.h"
#include "util/text.h"

#include <inttypes.h>
#include <string.h>

PROPERTY(integers_read_back_within_their_bounds, 5)
{
    for (int i = 0; i < 2000; i++) {
        int64_t written = (int64_t)(draw(2000001) - 1000000) * (draw(2) ? 1 : INT32_MAX), read;
        RP_AUTO char *text = rp_format("%" PRId64, written);
        REQUIRE(rp_parse_integer(text, written, written, &read) && read == written);
        REQUIRE(!rp_parse_integer(text, written + 1, INT64_MAX, &read));
        REQUIRE(!rp_parse_integer(text, INT64_MIN, written - 1, &read));
    }
}

PROPERTY(sizes_and_times_read_back_in_every_unit, 5)
{
    for (int i = 0; i < 2000; i++) {
        int number = draw(100000), power = draw(4), hours = draw(100), minutes = draw(60), seconds = draw(60);
        RP_AUTO char *size = rp_format("%d%c", number, (draw(2) ? "KMGT" : "kmgt")[power]);
        RP_AUTO char *clock = rp_format("%d:%02d:%02d", hours, minutes, seconds);
        RP_AUTO char *fraction = rp_format("%d.5%s", minutes, ONE_OF("m", "M"));
        int64_t bytes;
        double time;
        REQUIRE(rp_parse_size(size, &bytes) && bytes == (int64_t)number << 10 * (power + 1));
        REQUIRE(rp_parse_duration(clock, &time) && time == hours * 3600 + minutes * 60 + seconds);
        REQUIRE(rp_parse_duration(fraction, &time) && time == minutes * 60 + 30);
    }
}

EXAMPLE(nonsense_is_no_number)
{
    static const char *const texts[] = {"",  "x",   "1x",   "1 2", "--1",     "1:60", "1:2:3:4",
                                        ":", "1e3", "0x10", "1.",  "1:2:3.5", "nan",  "99999999999999999999"};
    int64_t number;
    double time;
    for (size_t i = 0; i < RP_LENGTH(texts); i++)
        ck_assert_msg(!rp_parse_integer(texts[i], INT64_MIN, INT64_MAX, &number) && !rp_parse_size(texts[i], &number) &&
                          !rp_parse_duration(texts[i], &time),
                      "\"%s\" was accepted", texts[i]);
    ck_assert(!rp_parse_size("9999999999T", &number));
}

PROPERTY(no_text_gives_a_negative_size_or_time, 5)
{
    for (int i = 0; i < 20000; i++) {
        RP_AUTO char *text = draw_text("0199.:-+ kMTsmh", 22);
        int64_t bytes;
        double time;
        REQUIRE(!rp_parse_size(text, &bytes) || bytes >= 0);
        REQUIRE(!rp_parse_duration(text, &time) || time >= 0);
    }
}

PROPERTY(a_file_reads_alike_however_it_was_saved, 40)
{
    RP_AUTO char *clean = draw_text("ab= #\n", 200);
    const char *line_end = ONE_OF("\n", "\r\n", "\r");
    int encoding = draw(4); /* plain, UTF-8 with a mark, and UTF-16 either way round */
    const char *mark = (const char *[]){"", "\xef\xbb\xbf", "\xff\xfe", "\xfe\xff"}[encoding];
    char saved[1024];
    size_t size = stpcpy(saved, mark) - saved;
    for (const char *letter = clean; *letter; letter++) {
        for (const char *out = *letter == '\n' ? line_end : (char[]){*letter, 0}; *out; out++) {
            if (encoding == 3) saved[size++] = 0;
            saved[size++] = *out;
            if (encoding == 2) saved[size++] = 0;
        }
    }
    rp_why why;
    RP_AUTO char *loaded = rp_text_load(file_with(saved, size), &why);
    ck_assert_pstr_eq(loaded, clean);
}
