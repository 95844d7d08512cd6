#include "cr/processor.h"

#include "util/memory.h"

#include <string.h>
#include <sys/platform/x86.h>

#define F(name)                                                                                                        \
    {                                                                                                                  \
#name, x86_cpu_##name                                                                                          \
    }

/* clang-format off */
static const struct {
    const char *name;
    unsigned index;
} known[] = {
    F(SSE3), F(SSSE3), F(SSE4_1), F(SSE4_2), F(POPCNT), F(CMPXCHG16B), F(MOVBE), F(LZCNT), F(BMI1), F(BMI2), F(ADX),
    F(AES), F(PCLMULQDQ), F(SHA), F(RDRAND), F(RDSEED), F(RDTSCP), F(XSAVE), F(XSAVEC), F(F16C), F(FMA), F(FMA4),
    F(XOP), F(AVX), F(AVX2), F(AVX_VNNI), F(GFNI), F(VAES), F(VPCLMULQDQ), F(AVX512F), F(AVX512CD), F(AVX512DQ),
    F(AVX512BW), F(AVX512VL), F(AVX512ER), F(AVX512PF), F(AVX512_IFMA), F(AVX512_VBMI), F(AVX512_VBMI2),
    F(AVX512_VNNI), F(AVX512_BITALG), F(AVX512_VPOPCNTDQ), F(AVX512_BF16), F(AVX512_FP16), F(AMX_TILE), F(AMX_INT8),
    F(AMX_BF16), F(RTM),
};
/* clang-format on */

/* As glibc sees them, so that those which GLIBC_TUNABLES hides do not count. */
char *rp_processor_features(void)
{
    char *names = rp_zalloc(RP_LENGTH(known), 32), *end = names;
    for (size_t i = 0; i < RP_LENGTH(known); i++)
        if (x86_cpu_active(known[i].index)) end = stpcpy(stpcpy(end, known[i].name), " ");
    return names;
}
