#include "os/kernel_file.h"
#include "os/private_table.h"
#include "os/thread.h"
#include "test.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    DESCRIPTOR_LIMIT = 32
};

static int read_ostype(void)
{
    char text[16];
    int length = kernel_file_read("/proc/sys/kernel/ostype", text, sizeof text);
    CHECK(length < 0 || strcmp(text, "Linux\n") == 0);
    return length;
}

static void use_up_descriptors(void)
{
    CHECK_EQ(setrlimit(RLIMIT_NOFILE, &(struct rlimit){DESCRIPTOR_LIMIT, DESCRIPTOR_LIMIT}), 0);
    while (dup(STDERR_FILENO) >= 0) {
    }
    CHECK_EQ(errno, EMFILE);
}

/* LeakSanitizer needs some at exit. */
static void free_descriptors(void)
{
    for (int fd = STDERR_FILENO + 1; fd < DESCRIPTOR_LIMIT; fd++)
        close(fd);
}

TEST_ONCE(text_is_cut_to_fit)
{
    char text[4];
    CHECK_EQ(kernel_file_read("/proc/sys/kernel/ostype", text, sizeof text), 3);
    CHECK_EQ(strcmp(text, "Lin"), 0);
    CHECK_EQ(kernel_file_read("/proc/absent", text, sizeof text), -ENOENT);
}

TEST_ONCE(reading_needs_none_of_the_programs_descriptors)
{
    os_thread_probe_setup();
    use_up_descriptors();
    for (int i = 0; i < 3 * DESCRIPTOR_LIMIT; i++)
        CHECK_EQ(read_ostype(), 6);
    free_descriptors();
}

TEST_ONCE(a_private_table_keeps_no_file_of_the_programs_open)
{
    int ends[2];
    CHECK_EQ(pipe(ends), 0);
    os_thread_probe_setup();
    close(ends[1]);
    CHECK_EQ(read(ends[0], &(char){0}, 1), 0);
}

TEST_ONCE(a_private_descriptor_is_not_the_programs)
{
    static PrivateTable table;
    close(STDIN_FILENO);
    for (int round = 0; round < 2; round++) {
        CHECK_EQ(private_table_start(&table, "private"), 0);
        CHECK_EQ(private_syscall(&table, SYS_openat, AT_FDCWD, "/dev/null", O_RDONLY), 0);
        CHECK_EQ(fcntl(STDIN_FILENO, F_GETFD), -1);
        CHECK_EQ(private_syscall(&table, SYS_fcntl, 0, F_GETFD), 0);
        private_table_stop(&table);
        CHECK_EQ(private_syscall(&table, SYS_fcntl, 0, F_GETFD), -ENOSYS);
    }
}
