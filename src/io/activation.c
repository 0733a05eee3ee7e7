/* Socket activation, by systemd's protocol: LISTEN_FDS descriptors from number 3 up are meant for
 * the process LISTEN_PID, and LISTEN_FDNAMES has their names, parted by colons. */
#include "os/fd.h"
#include "os/process.h"

#include <goro/net.h>

#include <stdlib.h>
#include <string.h>

enum {
    FIRST_PASSED = 3,
    MOST_PASSED = 1 << 16
};

/* A bit for each that has been given out. It orders nothing. */
static _Atomic uint64_t given[MOST_PASSED / 64];

/* -1 unless the variable is a decimal number. */
static long number_in(const char *variable)
{
    const char *text = getenv(variable); /* NOLINT(concurrency-mt-unsafe) */
    size_t digits = text ? strspn(text, "0123456789") : 0;
    return digits && digits < 10 && !text[digits] ? strtol(text, NULL, 10) : -1;
}

static bool take(long index)
{
    uint64_t bit = UINT64_C(1) << index % 64;
    return !(atomic_fetch_or_explicit(&given[index / 64], bit, memory_order_relaxed) & bit);
}

int goro_listen_inherited(const char *name)
{
    long count = number_in("LISTEN_PID") == os_process_id() ? number_in("LISTEN_FDS") : 0;
    const char *names = getenv("LISTEN_FDNAMES"); /* NOLINT(concurrency-mt-unsafe) */
    for (long index = 0; index < count && index < MOST_PASSED; index++) {
        size_t length = names ? strcspn(names, ":") : 0;
        bool matches = !name || (names && strlen(name) == length && !strncmp(names, name, length));
        names = names && names[length] ? names + length + 1 : NULL;
        if (!matches || !take(index))
            continue;
        int fd = (int)(FIRST_PASSED + index);
        os_fd_set_close_on_exec(fd);
        int result = goro_adopt(fd);
        return result < 0 ? result : fd;
    }
    return -ENOENT;
}
