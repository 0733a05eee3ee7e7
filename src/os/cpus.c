#include "os/cpus.h"

#include "os/cgroup.h"
#include "os/inherit.h"
#include "os/process.h"
#include "os/thread.h"

enum {
    /* A quota limits time, not parallelism: a second P keeps one long job from delaying all. */
    QUOTA_FLOOR = 2,
};

static Cgroup own_group; /* written once, by os_cpus_setup */

/* The last good answers, which stand in when the kernel gives none. They order nothing. */
static _Atomic int last_affinity = 1;
static _Atomic int last_quota = INT_MAX;

void os_cpus_setup(void)
{
    cgroup_find(&own_group, "/proc/self/cgroup", "/proc/self/mountinfo");
}

/* The mask of goro's threads: the caller's if it is one, and else the main thread's, which they
 * will start with. */
static int count_affinity(void)
{
    CpuMask mask;
    os_cpu_mask(os_thread_is_own(os_thread_id()) ? 0 : os_process_id(), &mask);
    int count = 0;
    for (size_t i = 0; i < COUNT_OF(mask.words); i++)
        count += __builtin_popcountll(mask.words[i]);
    return count;
}

static int or_last_good(int answer, _Atomic int *last)
{
    if (answer <= 0)
        return LOAD_RELAXED(last);
    STORE_RELAXED(last, answer);
    return answer;
}

int cpus_within_quota(int cpus, int quota)
{
    if (quota < QUOTA_FLOOR)
        quota = QUOTA_FLOOR;
    return quota < cpus ? quota : cpus;
}

int os_cpu_allowance(void)
{
    int cpus = or_last_good(count_affinity(), &last_affinity);
    if (cpus <= QUOTA_FLOOR)
        return cpus;
    return cpus_within_quota(cpus, or_last_good(cgroup_cpu_limit(&own_group), &last_quota));
}
