/* Prints "ready" and waits for the file go. It then fills the AVX registers, as a library does that asks the processor
 * late, and makes the first call of a lazily bound function. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(void)
{
    puts("ready");
    fflush(stdout);
    while (access("go", F_OK)) usleep(10000);
#ifdef __x86_64__
    __asm__ volatile(".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15\n"
                     "vcmptrueps %ymm\\n, %ymm\\n, %ymm\\n\n"
                     ".endr");
#endif
    printf("%ld\n", strtol("42", NULL, 10));
    return 0;
}
