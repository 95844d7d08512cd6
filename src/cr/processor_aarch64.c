#include "cr/processor.h"

#include "util/memory.h"

#include <stdio.h>
#include <sys/auxv.h>
#include <sys/prctl.h>

/* The kernel's bits in these words say what a program may use. Some say nothing of instructions. */
static const struct {
    const char *name;
    unsigned long type, ignored;
} words[] = {{"HWCAP", AT_HWCAP, HWCAP_EVTSTRM | HWCAP_SSBS}, {"HWCAP2", AT_HWCAP2, 0}};

enum { WORD_BITS = 64, NAME_ROOM = 16 };

/* The length of a scalable vector counts as a feature: registers and stack frames are laid out by it. */
char *rp_processor_features(void)
{
    char *names = rp_zalloc(RP_LENGTH(words) * WORD_BITS + 1, NAME_ROOM), *end = names;
    for (size_t i = 0; i < RP_LENGTH(words); i++)
        for (int bit = 0; bit < WORD_BITS; bit++)
            if ((getauxval(words[i].type) & ~words[i].ignored) >> bit & 1)
                end += snprintf(end, NAME_ROOM, "%s:%d ", words[i].name, bit);
    int vector = prctl(PR_SVE_GET_VL);
    if (vector > 0) snprintf(end, NAME_ROOM, "SVE%d ", (vector & PR_SVE_VL_LEN_MASK) * 8);
    return names;
}

/* Scalable registers are saved by the freeze, which also refuses SME. Their length is among the features. */
const char *rp_processor_find_unsaved_registers(pid_t thread)
{
    (void)thread;
    return NULL;
}

rp_json *rp_processor_save_state(const rp_frozen *frozen, rp_why *why)
{
    (void)frozen;
    (void)why;
    return json_object_new_object();
}

int rp_processor_check_state(const rp_json *record, rp_why *why)
{
    (void)record;
    (void)why;
    return 0;
}

int rp_processor_restore_state(const rp_json *record, const rp_frozen *threads, rp_why *why)
{
    (void)record;
    (void)threads;
    (void)why;
    return 0;
}
