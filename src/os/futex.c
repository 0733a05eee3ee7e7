#include "os/futex.h"

#include "os/deferred_signals.h"
#include "os/syscall.h"
#include "os/timespec.h"

enum {
    WAKE_PRIVATE = 128 | 1,
    WAIT_BITSET_PRIVATE = 128 | 9, /* the wait that takes a deadline on the monotonic clock */
    ANY_BITSET = -1,

    PRCTL_FUTEX_HASH = 78, /* Linux 6.17 */
    HASH_SET_SLOTS = 1,
    HASH_GET_SLOTS = 2,
    /* Up to here the kernel's own choice, 16 slots or more, does well enough. */
    FEW_THREADS = 64,
    HASH_SLOTS_MAX = 1 << 16,
};

int futex_wait_holding_locks(_Atomic uint32_t *word, uint32_t expected, int64_t deadline)
{
    struct timespec time = timespec_from(deadline);
    return (int)os_syscall(SYS_futex, word, WAIT_BITSET_PRIVATE, expected,
                           deadline == NEVER ? NULL : &time, NULL, ANY_BITSET);
}

int futex_wait(_Atomic uint32_t *word, uint32_t expected, int64_t deadline)
{
    os_rest_begin();
    int result = futex_wait_holding_locks(word, expected, deadline);
    os_rest_end();
    return result;
}

void futex_wake(_Atomic uint32_t *word, int count)
{
    os_syscall(SYS_futex, word, WAKE_PRIVATE, count);
}

void futex_expect_threads(unsigned count)
{
    static _Atomic unsigned provided_for = FEW_THREADS; /* a hint: a race only repeats the work */
    unsigned slots = LOAD_RELAXED(&provided_for);
    if (count <= slots || slots >= HASH_SLOTS_MAX)
        return;
    /* Large steps, since each resize waits for the whole process. */
    while (slots < count && slots < HASH_SLOTS_MAX)
        slots *= 4;
    STORE_RELAXED(&provided_for, slots);
    /* 0 means the kernel's global table, which needs no growing. */
    long present = os_syscall(SYS_prctl, PRCTL_FUTEX_HASH, HASH_GET_SLOTS);
    if (present > 0 && present < slots)
        os_syscall(SYS_prctl, PRCTL_FUTEX_HASH, HASH_SET_SLOTS, slots);
}
