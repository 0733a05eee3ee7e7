/* Writes a CPU profile to the file that it is given, with 256 MiB of address space to spare. */
#include <goro.h>

#include <fcntl.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

static __attribute__((noinline)) void planted_function(void)
{
    for (clock_t end = clock() + CLOCKS_PER_SEC / 15; clock() < end;) {
        for (volatile int i = 0; i < 100000; i++)
            continue;
    }
}

static int limit_address_space(void)
{
    char pages[32] = "";
    if (read(open("/proc/self/statm", O_RDONLY), pages, sizeof pages - 1) <= 0)
        return -1;
    rlim_t limit = strtoul(pages, NULL, 10) * (rlim_t)sysconf(_SC_PAGESIZE) + (256 << 20);
    return setrlimit(RLIMIT_AS, &(struct rlimit){limit, limit});
}

static int profile(void *path)
{
    goro_sleep(GORO_MS);
    if (limit_address_space() != 0 ||
        goro_cpu_profile_start(open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600), GORO_MS) != 0)
        return 1;
    planted_function();
    return goro_cpu_profile_stop() != 0 || goro_goroutine_profile(open("/dev/null", O_WRONLY)) != 0;
}

int main(int argc, char **argv)
{
    return argc == 2 ? goro_main(profile, argv[1]) : 2;
}
