/* Keeps the checkpoint signals from the program, and gives it stand-ins in their place. See cr/shield.h. */
#include "preload/wrap.h"

#include "cr/shield.h"

#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

static int other;
static uint64_t shielded;
static void (*handlers[2])(int, siginfo_t *, void *); /* the program's; the kernel knows whether they are in force */

REPLACES(sigaction)
REPLACES(pthread_sigmask)
REPLACES(raise)

static int inward(int number)
{
    if (number < 1 || number > 64 || !(shielded & RP_SIGNAL_BIT(number))) return number;
    return number == SIGTERM ? RP_STAND_IN_FOR_TERM : RP_STAND_IN_FOR_OTHER;
}

static int outward(int number)
{
    if (shielded && number == RP_STAND_IN_FOR_TERM) return SIGTERM;
    return other && number == RP_STAND_IN_FOR_OTHER ? other : number;
}

static void shield(int number)
{
    NEXT(pthread_sigmask)(SIG_BLOCK, &(sigset_t){{RP_SIGNAL_BIT(number)}}, NULL);
    struct sigaction now;
    if (!NEXT(sigaction)(number, NULL, &now) && now.sa_handler != SIG_IGN) /* again would drop one that is pending */
        NEXT(sigaction)(number, &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
}

/* Has the real signal take its course, so that a parent learns the right number. */
static void on_default(int stand_in)
{
    int number = outward(stand_in);
    NEXT(sigaction)(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    NEXT(pthread_sigmask)(SIG_UNBLOCK, &(sigset_t){{RP_SIGNAL_BIT(number)}}, NULL);
    NEXT(raise)(number);
    shield(number);
}

/* Without SA_SIGINFO, a handler's other arguments may be anything. */
static bool plain[2];

static void on_handled(int stand_in, siginfo_t *info, void *context)
{
    if (!plain[stand_in == RP_STAND_IN_FOR_TERM]) info->si_signo = outward(stand_in);
    handlers[stand_in == RP_STAND_IN_FOR_TERM](outward(stand_in), info, context);
}

EXPORT int sigaction(int number, const struct sigaction *wanted, struct sigaction *before)
{
    int stand_in = inward(number);
    if (stand_in == number) return NEXT(sigaction)(number, wanted, before);
    __auto_type handler = &handlers[number == SIGTERM];
    __auto_type previous = *handler;
    struct sigaction ours = wanted ? *wanted : (struct sigaction){0};
    if (ours.sa_handler == SIG_DFL) ours = (struct sigaction){.sa_handler = on_default, .sa_flags = SA_RESTART};
    else if (ours.sa_handler != SIG_IGN) *handler = ours.sa_sigaction, ours.sa_sigaction = on_handled;
    if (wanted && !(ours.sa_flags & SA_SIGINFO)) plain[number == SIGTERM] = true;
    if (NEXT(sigaction)(stand_in, wanted ? &ours : NULL, before)) return -1;
    if (wanted && ours.sa_flags & SA_SIGINFO) plain[number == SIGTERM] = false;
    if (before && before->sa_handler == on_default) *before = (struct sigaction){.sa_handler = SIG_DFL};
    if (before && before->sa_sigaction == on_handled) before->sa_sigaction = previous;
    return 0;
}

static sighandler_t set_handler(int number, sighandler_t handler, unsigned flags)
{
    struct sigaction before;
    return sigaction(number, &(struct sigaction){.sa_handler = handler, .sa_flags = (int)flags}, &before)
               ? SIG_ERR
               : before.sa_handler;
}

REPLACES(signal)
EXPORT sighandler_t signal(int number, sighandler_t handler)
{
    return inward(number) == number ? NEXT(signal)(number, handler) : set_handler(number, handler, SA_RESTART);
}

EXPORT sighandler_t sysv_signal(int number, sighandler_t handler)
{
    return set_handler(number, handler, SA_RESETHAND | SA_NODEFER);
}
ALIAS(sysv_signal, __sysv_signal);

EXPORT int pthread_sigmask(int how, const sigset_t *set, sigset_t *before)
{
    sigset_t ours = set ? *set : (sigset_t){{0}};
    ours.__val[0] = how == SIG_UNBLOCK ? ours.__val[0] & ~shielded : ours.__val[0] | shielded;
    return NEXT(pthread_sigmask)(how, set ? &ours : NULL, before);
}

EXPORT int sigprocmask(int how, const sigset_t *set, sigset_t *before)
{
    int error = pthread_sigmask(how, set, before);
    return error ? errno = error, -1 : 0;
}

/* The program's sets hold the stand-ins, so whatever takes a set needs no translation. */
#define TRANSLATES(name, parameters, ...)                                                                              \
    REPLACES(name)                                                                                                     \
    EXPORT int name parameters { return NEXT(name)(__VA_ARGS__); }

TRANSLATES(sigaddset, (sigset_t * set, int number), set, inward(number))
TRANSLATES(sigdelset, (sigset_t * set, int number), set, inward(number))
TRANSLATES(sigismember, (const sigset_t *set, int number), set, inward(number))
TRANSLATES(kill, (pid_t pid, int number), pid, inward(number))
TRANSLATES(killpg, (pid_t group, int number), group, inward(number))
TRANSLATES(pthread_kill, (pthread_t thread, int number), thread, inward(number))
TRANSLATES(sigqueue, (pid_t pid, int number, const union sigval value), pid, inward(number), value)

EXPORT int raise(int number) { return NEXT(raise)(inward(number)); }

REPLACES(sigtimedwait)
EXPORT int sigtimedwait(const sigset_t *set, siginfo_t *info, const struct timespec *limit)
{
    sigset_t ours = *set;
    ours.__val[0] &= ~shielded;
    int number = outward(NEXT(sigtimedwait)(&ours, info, limit));
    if (number > 0 && info) info->si_signo = number;
    return number;
}

EXPORT int sigwaitinfo(const sigset_t *set, siginfo_t *info) { return sigtimedwait(set, info, NULL); }

EXPORT int sigwait(const sigset_t *set, int *number)
{
    while ((*number = sigtimedwait(set, NULL, NULL)) < 0)
        if (errno != EINTR) return errno;
    return 0;
}

static void take_over(int number)
{
    struct sigaction inherited;
    shield(number);
    if (!sigaction(number, NULL, &inherited) && inherited.sa_handler == SIG_DFL) sigaction(number, &inherited, NULL);
}

/* This runs before any other library can start a thread, and so also before getenv works. */
__attribute__((constructor)) static void raise_shield(int argc, char **argv, char **environment)
{
    (void)argc, (void)argv;
    while (*environment && strncmp(*environment, RP_ENV_SHIELD "=", sizeof RP_ENV_SHIELD) != 0) environment++;
    if (!*environment) return;
    for (const char *digit = *environment + sizeof RP_ENV_SHIELD; *digit; digit++) other = 10 * other + *digit - '0';
    shielded = rp_shield_mask(other);
    take_over(SIGTERM);
    if (other) take_over(other);
}
