#include "base/compiler.h"

#include <errno.h>

/* Before goro's header replaces the macro. */
static inline int *libc_errno_location(void)
{
    return &errno;
}

#include <goro/common.h>

NOINLINE int *goro_errno_location(void)
{
    __asm__ volatile("" ::: "memory"); /* keeps link-time optimisation from calling this const */
    return libc_errno_location();
}
