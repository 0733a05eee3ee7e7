#include "debug/profile/profile.h"

#include "debug/common/label_text.h"
#include "os/clock.h"
#include "os/fd.h"
#include "os/loader.h"

#include <errno.h>
#include <fcntl.h>

enum {
    SAMPLES_CAPACITY = 64 << 20,
    VALUE_SIZE_MAX = 128
};

int profile_init(Profile *profile, int fd, int64_t period)
{
    int flags = os_fd_flags(fd);
    if (flags < 0 || (flags & O_ACCMODE) == O_RDONLY)
        return -EBADF;
    profile->samples = tally_new(SAMPLES_CAPACITY);
    STORE_RELAXED(&profile->lost_count, 0);
    STORE_RELAXED(&profile->lost_amount, 0);
    profile->fd = fd;
    profile->period = period;
    profile->began = os_now();
    return profile->samples ? 0 : -ENOMEM;
}

void profile_destroy(Profile *profile)
{
    tally_free(profile->samples);
    profile->samples = NULL;
}

/* Returns the end of the three parts that it fills, or of none if there is no value. */
static Bytes *add_own_label(Bytes *parts, const char *key, const char *value)
{
    if (!value)
        return parts;
    size_t size = (size_t)(label_text_next(value) - value) - 1;
    if (size > VALUE_SIZE_MAX) {
        /* Not in the middle of a UTF-8 sequence. */
        for (size = VALUE_SIZE_MAX; size > VALUE_SIZE_MAX - 3 && (value[size] & 0xc0) == 0x80;)
            size--;
    }
    parts[0] = (Bytes){key, (size_t)(label_text_next(key) - key)};
    parts[1] = (Bytes){value, size};
    parts[2] = (Bytes){"", 1};
    return parts + 3;
}

void profile_add(Profile *profile, const Sample *sample)
{
    Bytes parts[9];
    Bytes *end = parts;
    *end++ = (Bytes){(const char *)&sample->depth, sizeof sample->depth};
    *end++ = (Bytes){(const char *)sample->pcs, sample->depth * sizeof *sample->pcs};
    const Goroutine *g = sample->g;
    if (g && g->labels)
        *end++ = (Bytes){g->labels->text, label_text_size(g->labels)};
    end = add_own_label(end, "goro.name", g ? goroutine_name(g) : NULL);
    end = add_own_label(end, "goro.state", sample->state);

    TallyEntry *entry = tally_entry(profile->samples, parts, (size_t)(end - parts));
    atomic_fetch_add_explicit(entry ? &entry->count : &profile->lost_count, sample->count,
                              memory_order_relaxed);
    atomic_fetch_add_explicit(entry ? &entry->amount : &profile->lost_amount, sample->amount,
                              memory_order_relaxed);
}

void sample_trim_runtime(Sample *sample)
{
    size_t own = 0;
    while (own < sample->depth && os_code_is_goro(sample->pcs[own]))
        own++;
    /* If all are goro's, the goroutine's function ended in a tail call. */
    if (own > 1 && own < sample->depth) {
        sample->pcs += own - 1;
        sample->depth -= own - 1;
    }
}
