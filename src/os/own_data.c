#include "os/own_data.h"

#include "base/fork.h"
#include "os/syscall.h"

#include <sys/mman.h>
#include <unistd.h>

/* The ranges hold AddressSanitizer's red zones too. Volatile keeps the loops from becoming calls of
 * memcpy and memset, which sanitizers check. */
#define UNCHECKED __attribute__((no_sanitize("address", "undefined")))
typedef volatile uint64_t __attribute__((may_alias)) Word;

/* From cmake/prelink.ld. Weak, so all are empty in a test that links the objects one by one. */
#define PRELINKED extern __attribute__((weak))
PRELINKED Word own_data_begin[], own_data_end[], own_data_copy[], own_bss_begin[], own_bss_end[];
PRELINKED ForkHook fork_hooks_begin[], fork_hooks_end[];

UNCHECKED static void copy_data(Word *to, const Word *from)
{
    size_t count = ((uintptr_t)own_data_end - (uintptr_t)own_data_begin) / sizeof(Word);
    for (size_t i = 0; i < count; i++) {
        if (to[i] != from[i]) /* a page that is only read is not copied */
            to[i] = from[i];
    }
}

UNCHECKED static void clear(uintptr_t begin, uintptr_t end)
{
    for (Word *word = (Word *)begin; (uintptr_t)word < end; word++) {
        if (*word)
            *word = 0;
    }
}

/* Most of it is tables that are never touched, so whole pages are replaced instead. */
static void clear_bss(void)
{
    uintptr_t begin = (uintptr_t)own_bss_begin;
    uintptr_t end = (uintptr_t)own_bss_end;
    uintptr_t page = (uintptr_t)getpagesize();
    uintptr_t low = (begin + page - 1) & -page;
    uintptr_t high = end & -page;
    if (low < high && os_syscall(SYS_mmap, low, high - low, PROT_READ | PROT_WRITE,
                                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1) >= 0) {
        clear(begin, low);
        clear(high, end);
    } else {
        clear(begin, end);
    }
}

void os_own_data_save(void)
{
    copy_data(own_data_copy, own_data_begin);
}

UNCHECKED void os_own_data_reset(void)
{
    for (ForkHook *hook = fork_hooks_begin; (uintptr_t)hook < (uintptr_t)fork_hooks_end; hook++)
        (*hook)();
    copy_data(own_data_begin, own_data_copy);
    clear_bss();
}
