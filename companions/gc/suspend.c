/* Runs Boehm's handler of its suspend signal inside goro_call_suspended. */
#include "glue.h"

#include <goro/collect.h>
#include <goro/gc.h>

#include <signal.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* Long enough to finish a switch of stacks. Boehm itself would signal again only after 100 ms. */
#define RETRY_DELAY (20 * GORO_US)

typedef struct Delivery {
    int number;
    siginfo_t *info;
    void *context;
} Delivery;

static struct sigaction boehm_action; /* fixed by goro_gc_wrap_suspend_handler */

static void call_boehm(void *arg)
{
    const Delivery *delivery = arg;
    if (boehm_action.sa_flags & SA_SIGINFO)
        boehm_action.sa_sigaction(delivery->number, delivery->info, delivery->context);
    else
        boehm_action.sa_handler(delivery->number);
}

/* The kernel's id of the timer that will send the signal again, plus 1; or 0. */
static _Thread_local int retry_timer __attribute__((tls_model("initial-exec")));

/* By system calls, since libc's timer_create may allocate. If it fails, Boehm's own retry is left.
 */
static void signal_again_shortly(int number)
{
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = number};
    event._sigev_un._tid = (int)syscall(SYS_gettid);
    int timer;
    if (syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &timer) != 0)
        return;
    retry_timer = timer + 1;
    syscall(SYS_timer_settime, timer, 0, &(struct itimerspec){.it_value.tv_nsec = RETRY_DELAY},
            NULL);
}

static void on_suspend_signal(int number, siginfo_t *info, void *context)
{
    int saved_errno = errno;
    if (retry_timer)
        syscall(SYS_timer_delete, retry_timer - 1);
    retry_timer = 0;
    if (goro_call_suspended(call_boehm, &(Delivery){number, info, context}) == -EAGAIN)
        signal_again_shortly(number);
    errno = saved_errno;
}

void goro_gc_wrap_suspend_handler(void)
{
    sigaction(GC_get_suspend_signal(), NULL, &boehm_action);
    struct sigaction action = boehm_action;
    action.sa_sigaction = on_suspend_signal;
    action.sa_flags |= SA_SIGINFO;
    sigaction(GC_get_suspend_signal(), &action, NULL);
}
