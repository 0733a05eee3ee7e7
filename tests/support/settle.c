#include "settle.h"

#include <dirent.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* Counts the caller too. */
static int threads_awake(void)
{
    int count = 0;
    DIR *threads = opendir("/proc/self/task");
    if (!threads)
        return 1; /* the test has used up its descriptors */
    for (const struct dirent *entry; (entry = readdir(threads));) {
        char path[sizeof "/proc/self/task//stat" + sizeof entry->d_name];
        char text[128] = "";
        (void)snprintf(path, sizeof path, "/proc/self/task/%s/stat", entry->d_name);
        int fd = entry->d_name[0] == '.' ? -1 : open(path, O_RDONLY);
        if (fd >= 0) {
            count += read(fd, text, sizeof text - 1) > 0 && !strstr(text, ") S ");
            close(fd);
        }
    }
    closedir(threads);
    return count;
}

/* One look is not enough, since a thread may wake one that has been passed, and then sleep. */
void let_other_threads_settle(void)
{
    time_t until = time(NULL) + 2;
    for (int calm = 0; calm < 3 && time(NULL) <= until; sched_yield())
        calm = threads_awake() == 1 ? calm + 1 : 0;
}
