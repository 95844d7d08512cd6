#include "util/text.h"

#include "util/file.h"
#include "util/memory.h"

#include <ctype.h>
#include <errno.h>
#include <iconv.h>
#include <string.h>
#include <strings.h>

#define NO_BREAK_SPACE "\xc2\xa0"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static char *from_utf16(char *bytes, size_t *size)
{
    size_t room = 2 * *size;
    char *text = rp_alloc(room + 1), *end = text;
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    iconv(converter, &bytes, size, &end, &room);
    iconv_close(converter);
    *end = '\0';
    *size += end - text; /* what was not converted counts, so that the caller notices */
    return text;
}

char *rp_text_load(const char *path, rp_why *why)
{
    size_t size;
    char *text = rp_read_file(path, RP_TEXT_LIMIT, &size);
    if (!text) {
        if (errno == EFBIG) rp_explain(why, "%s is larger than the limit of %d MiB", path, RP_TEXT_LIMIT >> 20);
        else rp_explain(why, "cannot read %s: %m", path);
        return NULL;
    }
    if (!strncmp(text, "\xff\xfe", 2) || !strncmp(text, "\xfe\xff", 2)) {
        RP_AUTO char *wide = text;
        text = from_utf16(wide, &size);
    }
    if (strlen(text) != size) {
        rp_explain(why, "%s is not a text file; save it as UTF-8", path);
        free(text);
        errno = EILSEQ;
        return NULL;
    }
    char *out = text;
    for (const char *in = text; *in; in++) {
        if (!strncmp(in, BYTE_ORDER_MARK, 3)) in += 2;
        else if (!strncmp(in, NO_BREAK_SPACE, 2)) *out++ = ' ', in++;
        else if (*in != '\r') *out++ = *in;
        else if (in[1] != '\n') *out++ = '\n';
    }
    *out = '\0';
    return text;
}

char *rp_trim(char *text)
{
    while (isspace((unsigned char)*text)) text++;
    for (size_t length = strlen(text); length && isspace((unsigned char)text[length - 1]);) text[--length] = '\0';
    return text;
}

/* Reads the digits at the front of *text and moves past them. */
static bool take_digits(const char **text, int64_t *value)
{
    char *end;
    if (!isdigit((unsigned char)**text)) return false;
    errno = 0;
    *value = strtoll(*text, &end, 10);
    *text = end;
    return !errno;
}

bool rp_parse_integer(const char *text, int64_t least, int64_t most, int64_t *value)
{
    bool negative = *text == '-';
    text += negative || *text == '+';
    if (!take_digits(&text, value) || *text) return false;
    if (negative) *value = -*value;
    return *value >= least && *value <= most;
}

bool rp_parse_size(const char *text, int64_t *bytes)
{
    if (!take_digits(&text, bytes)) return false;
    int unit = *text ? rp_word_index("b,k,m,g,t,b,kb,mb,gb,tb,b,kib,mib,gib,tib", text + strspn(text, " ")) : 0;
    return unit >= 0 && !__builtin_mul_overflow(*bytes, INT64_C(1) << (10 * (unit % 5)), bytes);
}

bool rp_parse_duration(const char *text, double *seconds)
{
    static const double units[] = {1, 60, 3600, 86400};
    int64_t part;
    if (!take_digits(&text, &part)) return false;
    *seconds = (double)part;
    if (*text == ':') {
        for (int fields = 1; *text; fields++) {
            if (*text++ != ':' || fields == 3 || !take_digits(&text, &part) || part > 59) return false;
            *seconds = *seconds * 60 + (double)part;
        }
        return true;
    }
    if (*text == '.') { /* by hand, because strtod follows the program's locale */
        const char *fraction = ++text;
        if (!take_digits(&text, &part)) return false;
        double scale = 1;
        for (; fraction < text; fraction++) scale *= 10;
        *seconds += (double)part / scale;
    }
    int unit = *text ? rp_word_index("s,m,h,d", text) : 0;
    if (unit >= 0) *seconds *= units[unit];
    return unit >= 0;
}

bool rp_parse_boolean(const char *text, bool *value)
{
    int64_t number;
    int word = rp_word_index("false,true,f,t,no,yes,n,y,off,on,disabled,enabled", text);
    if (word >= 0) number = word % 2;
    else if (!rp_parse_integer(text, INT64_MIN, INT64_MAX, &number)) return false;
    *value = number != 0;
    return true;
}

int rp_word_index(const char *list, const char *word)
{
    size_t length = strlen(word);
    for (int index = 0;; index++) {
        const char *comma = strchrnul(list, ','), *end = comma;
        while (list < end && isspace((unsigned char)*list)) list++;
        while (list < end && isspace((unsigned char)end[-1])) end--;
        if ((size_t)(end - list) == length && !strncasecmp(list, word, length)) return index;
        if (!*comma) return -1;
        list = comma + 1;
    }
}

char *rp_lower(char *text)
{
    for (char *letter = text; *letter; letter++) *letter = (char)tolower((unsigned char)*letter);
    return text;
}

char *rp_shell_word(const char *text)
{
    if (*text && !text[strspn(text, RP_ALPHANUMERICS "/._+-")]) return rp_strdup(text);
    char *quoted = rp_alloc(4 * strlen(text) + 3), *end = stpcpy(quoted, "'");
    for (; *text; text++) end = stpcpy(end, *text == '\'' ? "'\\''" : (char[]){*text, 0});
    stpcpy(end, "'");
    return quoted;
}

const char *rp_variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}
