#include "os/memory.h"

#include "os/syscall.h"

#include <sys/mman.h>
#include <unistd.h>

void *os_map(size_t size)
{
    long start =
        os_syscall(SYS_mmap, NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    return start < 0 ? NULL : (void *)start;
}

void os_unmap(void *start, size_t size)
{
    os_syscall(SYS_munmap, start, size);
}

void *os_map_aligned(size_t size, bool huge_pages)
{
    char *mapping = os_map(2 * size);
    if (!mapping)
        return NULL;
    size_t lead = -(uintptr_t)mapping & (size - 1);
    if (lead)
        os_unmap(mapping, lead);
    os_unmap(mapping + lead + size, size - lead);
    os_syscall(SYS_madvise, mapping + lead, size, huge_pages ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
    return mapping + lead;
}

void os_discard(void *start, size_t size)
{
    uintptr_t page = (uintptr_t)getpagesize();
    uintptr_t low = ((uintptr_t)start + page - 1) & -page;
    uintptr_t high = ((uintptr_t)start + size) & -page;
    if (low >= high)
        return;
    /* Or the kernel would gather what is left into a huge page again. */
    os_syscall(SYS_madvise, low, high - low, MADV_NOHUGEPAGE);
    os_syscall(SYS_madvise, low, high - low, MADV_DONTNEED);
}

/* The kernel reads the set of signals before it finds that `how` is invalid. */
bool os_is_readable(uintptr_t address)
{
    return address &&
           os_syscall(SYS_rt_sigprocmask, -1, address, NULL, sizeof(uint64_t)) != -EFAULT;
}
