/* A profile that has no room for more samples. */
#include "debug/profile/pprof.h"
#include "test.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static void add(Profile *profile, uintptr_t pc)
{
    profile_add(profile, &(Sample){.pcs = &pc, .depth = 1, .count = 3, .amount = 50});
}

static bool says_it_is_full(const Profile *profile)
{
    static const char marker[] = "(profile full)";
    static char written[1 << 16];
    CHECK(ftruncate(profile->fd, 0) == 0 && lseek(profile->fd, 0, SEEK_SET) == 0);
    CHECK_EQ(pprof_write(profile, &(ProfileUnits){.counted = "samples", .timed = "cpu"}), 0);
    ssize_t size = pread(profile->fd, written, sizeof written, 0);
    CHECK(size > 0 && (size_t)size < sizeof written);
    return memmem(written, (size_t)size, marker, strlen(marker)) != NULL;
}

TEST_ONCE(what_does_not_fit_is_counted_and_named)
{
    Profile profile;
    CHECK_EQ(profile_init(&profile, memfd_create("profile", MFD_CLOEXEC), 1), 0);
    tally_free(profile.samples);
    profile.samples = tally_new(132 << 10); /* little more than its buckets */
    uintptr_t pc = 0x1000;
    add(&profile, pc);
    CHECK(!says_it_is_full(&profile));

    while (profile.lost_count == 0)
        add(&profile, ++pc);
    add(&profile, ++pc);
    add(&profile, 0x1000);
    CHECK_EQ(profile.lost_count, 6);
    CHECK_EQ(profile.lost_amount, 100);
    CHECK_EQ(tally_next(profile.samples, NULL)->count, 6);
    CHECK(says_it_is_full(&profile));
    profile_destroy(&profile);
}
