/* A locale from uselocale belongs to the thread, so a goroutine keeps its thread while it has one.
 */
#include "os/wrap.h"
#include "sched/state/machine.h"

#include <locale.h>

LIBC_WRAPPER(locale_t, uselocale, locale_t locale)
{
    locale_t old = WRAPPED(uselocale)(locale);
    Machine *m = machine_current();
    if (m && old && locale) {
        m->has_own_locale = locale != LC_GLOBAL_LOCALE;
        machine_update_bound(m);
    }
    return old;
}
