#include "os/shared_signal.h"

#include "base/fatal.h"
#include "base/fork.h"
#include "os/process.h"

enum {
    VERSIONS = 8,
    PASSED_ON = 0x676f726f
};

/* A handler may interrupt a writer, so there is no lock. A writer fills the next version and then
 * publishes it; a reader tries again if any writer began meanwhile. */
typedef struct SharedSignal {
    _Atomic(SignalHandler *) own_handler; /* set once, last */
    _Atomic unsigned begun;
    _Atomic unsigned current;
    Disposition versions[VERSIONS];
} SharedSignal;

static const int numbers[] = {SIGURG, SIGSEGV, SIGBUS};
static SharedSignal shared[COUNT_OF(numbers)];
static _Atomic int process_id; /* published by own_handler */

static SharedSignal *find(int number)
{
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        if (numbers[i] == number)
            return &shared[i];
    }
    return NULL;
}

/* NULL unless goro has taken the signal. Acquire: pairs with the store in shared_signal_take. */
static SignalHandler *own_handler(int number)
{
    SharedSignal *signal = find(number);
    return signal ? LOAD_ACQUIRE(&signal->own_handler) : NULL;
}

Disposition shared_signal_get(int number)
{
    SharedSignal *signal = find(number);
    for (;;) {
        /* Acquire, twice: pairs with the two writes in shared_signal_set. */
        unsigned begun = LOAD_ACQUIRE(&signal->begun);
        Disposition copy = signal->versions[LOAD_ACQUIRE(&signal->current) % VERSIONS];
        /* Partner: the increment of `begun`, which precedes any overwriting. */
        atomic_thread_fence(memory_order_acquire);
        if (LOAD_RELAXED(&signal->begun) == begun)
            return copy;
    }
}

Disposition shared_signal_set(int number, const Disposition *disposition)
{
    SharedSignal *signal = find(number);
    REQUIRE(signal);
    Disposition earlier = shared_signal_get(number);
    unsigned version = atomic_fetch_add_explicit(&signal->begun, 1, memory_order_seq_cst) + 1;
    signal->versions[version % VERSIONS] = *disposition;
    STORE_RELEASE(&signal->current, version);
    return earlier;
}

static void go_in_front(int number, SignalHandler *handler)
{
    Disposition present = os_disposition(number);
    if (present.handler.with_info == handler)
        return;
    (void)shared_signal_set(number, &present);
    os_signal_install(number, handler);
}

void shared_signal_take(int number, SignalHandler *handler)
{
    STORE_RELAXED(&process_id, os_process_id());
    go_in_front(number, handler);
    STORE_RELEASE(&find(number)->own_handler, handler);
}

bool signal_is_shared(int number)
{
    return own_handler(number) && LOAD_RELAXED(&process_id) == os_process_id();
}

void shared_signal_reclaim(int number)
{
    SignalHandler *handler = own_handler(number);
    if (handler)
        go_in_front(number, handler);
}

/* The kernel clears this padding in each signal that it delivers. */
static int *mark_of(const siginfo_t *info)
{
    return (int *)(info + 1) - 1;
}

bool shared_signal_came_back(const siginfo_t *info)
{
    return *mark_of(info) == PASSED_ON;
}

bool shared_signal_pass_on(int number, siginfo_t *info, ucontext_t *context)
{
    Disposition action = shared_signal_get(number);
    if (!disposition_has_handler(action))
        return false;
    if (action.flags & SA_RESETHAND)
        (void)shared_signal_set(number, &(Disposition){0});
    SignalMask own_mask = os_signal_mask();
    os_signal_set_mask(os_signal_interrupted_mask(context) | action.mask |
                       ((action.flags & SA_NODEFER) ? 0 : SIGNAL_BIT(number)));
    *mark_of(info) = number == SIGURG ? PASSED_ON : 0;
    if (action.flags & SA_SIGINFO)
        action.handler.with_info(number, info, context);
    else
        action.handler.plain(number);
    *mark_of(info) = 0;
    os_signal_set_mask(own_mask);
    return true;
}

static void give_signals_back(void)
{
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        SignalHandler *handler = own_handler(numbers[i]);
        if (handler && os_disposition(numbers[i]).handler.with_info == handler) {
            Disposition programs = shared_signal_get(numbers[i]);
            (void)os_disposition_set(numbers[i], &programs);
        }
    }
}
IN_FORKED_CHILD(give_signals_back);
