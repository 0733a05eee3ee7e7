/* The descriptors that goro opens for itself stay out of the program's way. */
#include "support.h"

#include <signal.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <sys/stat.h>

enum {
    NAPPERS = 8,
    SCANNED = FD_SETSIZE + 16
};

static atomic_bool stopping;

static void nap(UNUSED void *unused)
{
    while (!atomic_load(&stopping)) {
        usleep(300);
        goro_yield();
    }
}

/* A wait for a pipe, which a task ends. */
static void wait_once(void)
{
    int ends[2];
    CHECK_EQ(pipe(ends), 0);
    Task reader = {.call = read_byte, .fd = ends[0]};
    task_start(&reader);
    await_watched(ends[0]);
    send_text(ends[1], "x");
    CHECK_EQ(task_join(&reader), 1);
    CHECK(close(ends[0]) == 0 && close(ends[1]) == 0);
}

/* Stores the open numbers from `from` up, and returns how many there are. */
static int list_open(int from, int numbers[SCANNED])
{
    int count = 0;
    for (int fd = from; fd < SCANNED; fd++) {
        if (fcntl(fd, F_GETFD) >= 0)
            numbers[count++] = fd;
    }
    return count;
}

static void close_from(int first)
{
    for (int fd = first; fd < SCANNED; fd++)
        close(fd);
}

static void needs_high_numbers(void)
{
    struct rlimit limit;
    CHECK_EQ(getrlimit(RLIMIT_NOFILE, &limit), 0);
    if (limit.rlim_max < SCANNED)
        test_skip("the limit on descriptors is too low");
    limit.rlim_cur = limit.rlim_max;
    CHECK_EQ(setrlimit(RLIMIT_NOFILE, &limit), 0);
    close_from(STDERR_FILENO + 1);
}

TEST(the_lowest_number_stays_free_while_threads_block)
{
    goro_wg nappers = {0};
    for (int i = 0; i < NAPPERS; i++)
        CHECK_EQ(goro_wg_go(&nappers, nap, NULL), 0);
    let_others_run();
    for (long round = test_scaled(2000); round > 0; round--) {
        CHECK_EQ(close(STDIN_FILENO), 0);
        usleep(20);
        CHECK_EQ(open("/dev/null", O_RDONLY), STDIN_FILENO);
    }
    atomic_store(&stopping, true);
    goro_wg_wait(&nappers);
}

TEST(only_two_are_open_and_select_can_spare_them)
{
    needs_high_numbers();
    close(STDIN_FILENO);
    goro_wg nappers = {0};
    for (int i = 0; i < NAPPERS; i++)
        CHECK_EQ(goro_wg_go(&nappers, nap, NULL), 0);
    char trace[] = "/tmp/goro-test-XXXXXX";
    close(mkstemp(trace));
    CHECK_EQ(goro_trace_start(trace), 0);
    for (int i = 0; i < 10; i++)
        let_others_run();

    int numbers[SCANNED];
    CHECK_EQ(list_open(0, numbers), 4);
    CHECK(numbers[0] == STDOUT_FILENO && numbers[2] == FD_SETSIZE);
    atomic_store(&stopping, true);
    goro_wg_wait(&nappers);
    CHECK_EQ(goro_trace_stop(), 0);
    CHECK_EQ(unlink(trace), 0);
}

TEST_ONCE(under_a_low_limit_they_take_the_last_numbers)
{
    close_from(STDERR_FILENO + 1);
    CHECK_EQ(setrlimit(RLIMIT_NOFILE, &(struct rlimit){64, 64}), 0);
    close_pair(connect_pair("unix"));
    int numbers[SCANNED];
    CHECK_EQ(list_open(STDERR_FILENO + 1, numbers), 2);
    CHECK(numbers[0] == 62 && numbers[1] == 63);
}

TEST(a_trace_outlasts_closefrom)
{
    needs_high_numbers();
    char trace[] = "/tmp/goro-test-XXXXXX";
    close(mkstemp(trace));
    CHECK_EQ(goro_trace_start(trace), 0);
    close_from(STDERR_FILENO + 1);
    int file = new_file();
    for (int i = 0; i < 8; i++)
        CHECK_OP(dup(file), >=, 0);
    wait_once();
    CHECK_EQ(goro_trace_stop(), 0);
    struct stat status;
    CHECK(stat(trace, &status) == 0 && status.st_size > 100 && unlink(trace) == 0);
    CHECK_EQ(lseek(file, 0, SEEK_END), 0);
}

/* The wait begins in one epoll descriptor and ends in another. */
static void replace_under_a_waiter(int replacement, int first, int last)
{
    int ends[2];
    CHECK_EQ(pipe(ends), 0);
    Task reader = {.call = read_byte, .fd = ends[0]};
    task_start(&reader);
    await_watched(ends[0]);
    for (int i = 0; i < 5; i++)
        let_others_run();
    int numbers[SCANNED];
    CHECK_EQ(list_open(FD_SETSIZE, numbers), 2);
    for (int i = first; i <= last; i++)
        CHECK_EQ(dup2(replacement, numbers[i]), numbers[i]);

    wait_once();
    CHECK_EQ(goro_sleep(GORO_MS), 0);
    send_text(ends[1], "x");
    CHECK_EQ(task_join(&reader), 1);
    CHECK(close(ends[0]) == 0 && close(ends[1]) == 0);
    for (int i = first; i <= last; i++) {
        CHECK_EQ(fcntl(numbers[i], F_GETFD), 0); /* goro's own are close-on-exec */
        CHECK_EQ(close(numbers[i]), 0);
    }
}

static void replace_with_a_file(void)
{
    int file = new_file();
    replace_under_a_waiter(file, 0, 1);
    CHECK_EQ(lseek(file, 0, SEEK_END), 0);
    close(file);
}

TEST(a_file_that_takes_their_numbers_is_left_alone)
{
    needs_high_numbers();
    both_ways(replace_with_a_file);
}

TEST(waits_go_on_if_only_one_of_them_is_replaced)
{
    needs_high_numbers();
    replace_under_a_waiter(new_file(), 0, 0);
    replace_under_a_waiter(new_file(), 1, 1);
}

TEST(an_epoll_descriptor_that_takes_their_numbers_keeps_its_events)
{
    needs_high_numbers();
    int epoll = epoll_create1(0), ends[2];
    CHECK(pipe(ends) == 0 && write(ends[1], "x", 1) == 1);
    struct epoll_event event = {.events = EPOLLIN | EPOLLONESHOT, .data.u64 = 7};
    CHECK_EQ(epoll_ctl(epoll, EPOLL_CTL_ADD, ends[0], &event), 0);
    replace_under_a_waiter(epoll, 0, 1);
    struct epoll_event events[4];
    CHECK_EQ(epoll_wait(epoll, events, 4, 0), 1);
    CHECK_EQ(events[0].data.u64, 7);
}

TEST(a_signal_arrives_after_closefrom_and_is_written_nowhere)
{
    needs_high_numbers();
    goro_chan *signals = goro_chan_new(sizeof(int), 1);
    CHECK_EQ(goro_signal_notify(signals, SIGHUP), 0);
    for (int i = 0; i < 5; i++)
        let_others_run();
    close_from(STDERR_FILENO + 1);
    int file = new_file();
    for (int fd = file + 1; fd < SCANNED; fd++)
        CHECK_EQ(dup(file), fd);
    for (int round = 0; round < 3; round++) {
        CHECK_EQ(raise(SIGHUP), 0);
        CHECK_EQ(goro_chan_recv(signals, NULL), 0);
    }
    CHECK_EQ(lseek(file, 0, SEEK_END), 0);
    int numbers[SCANNED];
    CHECK_EQ(list_open(file, numbers), SCANNED - file);
    goro_signal_stop(signals);
    goro_chan_unref(signals);
}

static int copy_source;

static long copy_all(Task *task)
{
    return goro_copy(task->fd, copy_source, SIZE_MAX, NULL);
}

TEST(the_pipe_of_a_copy_keeps_out_of_the_way)
{
    needs_high_numbers();
    Pair pair = connect_pair("unix");
    copy_source = new_file();
    CHECK_EQ(ftruncate(copy_source, FLOOD_SIZE), 0);
    int numbers[SCANNED];
    close(STDIN_FILENO);
    Task copier = {.call = copy_all, .fd = pair.near};
    task_start(&copier);
    expect_run(pair.far, 0, 100000);
    CHECK_EQ(fcntl(STDIN_FILENO, F_GETFD), -1);
    CHECK_EQ(list_open(FD_SETSIZE, numbers), 4);
    expect_run(pair.far, 0, FLOOD_SIZE - 100000);
    CHECK_EQ(task_join(&copier), 0);
    CHECK_EQ(list_open(FD_SETSIZE, numbers), 2);
}

static goro_process child;

static long await_child(UNUSED Task *task)
{
    return goro_process_wait(&child);
}

/* Replaces goro's descriptors from `first` up to the one that watches the child. */
static void replace_under_a_wait_for_a_child(int first)
{
    if (close((int)syscall(434 /* pidfd_open */, getpid(), 0)) != 0)
        test_skip("there are no pidfds here");
    needs_high_numbers();
    int file = new_file();
    wait_once();
    const char *const argv[] = {"sleep", "30", NULL};
    CHECK_EQ(goro_process_start(&child, &(goro_command){.argv = argv}), 0);
    Task waiter = {.call = await_child};
    task_start(&waiter);
    int watch = FD_SETSIZE + 2;
    await_watched(watch);
    CHECK_EQ(fcntl(file + 1, F_GETFD), -1);

    for (int i = 0; i < 5; i++)
        let_others_run();
    for (int fd = first; fd <= watch; fd++)
        CHECK_EQ(dup2(file, fd), fd);
    wait_once();
    CHECK_EQ(goro_process_signal(&child, SIGKILL), 0);
    CHECK_EQ(task_join(&waiter), SIGKILL);
    CHECK_EQ(fcntl(watch, F_GETFD), 0);
}

TEST(a_wait_for_a_child_keeps_out_of_the_way)
{
    replace_under_a_wait_for_a_child(FD_SETSIZE);
}

TEST_ONCE(a_wait_for_a_child_ends_though_only_its_descriptor_is_replaced)
{
    replace_under_a_wait_for_a_child(FD_SETSIZE + 2);
}

TEST_ONCE(running_out_of_descriptors_is_not_an_unknown_name)
{
    let_others_run();
    struct rlimit limit;
    CHECK_EQ(getrlimit(RLIMIT_NOFILE, &limit), 0);
    CHECK_EQ(setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, limit.rlim_max}), 0);
    goro_address address;
    int host = goro_resolve("tcp", "localhost:80", &address);
    int service = goro_resolve("tcp", "127.0.0.1:ldap", &address);
    CHECK_EQ(setrlimit(RLIMIT_NOFILE, &limit), 0);
    CHECK(host == 0 || host == -EMFILE);
    CHECK(service == 0 || service == -EMFILE);
    CHECK_EQ(goro_resolve("tcp", "localhost:80", &address), 0);
}

static int dump_with_no_descriptor_free(UNUSED void *unused)
{
    int file = new_file();
    struct rlimit limit;
    CHECK_EQ(getrlimit(RLIMIT_NOFILE, &limit), 0);
    CHECK_EQ(setrlimit(RLIMIT_NOFILE, &(struct rlimit){64, limit.rlim_max}), 0);
    while (dup(file) >= 0) {
    }
    CHECK_EQ(goro_dump(file), 0);
    CHECK_EQ(setrlimit(RLIMIT_NOFILE, &limit), 0);
    char text[4096] = "";
    CHECK_OP(pread(file, text, sizeof text - 1, 0), >, 0);
    CHECK_CONTAINS(text, __func__);
    return 0;
}

TEST_ONCE(a_dump_reads_symbols_with_none_of_the_programs_descriptors)
{
#ifndef GORO_HAVE_LIBBACKTRACE
    test_skip("there is no libbacktrace");
#endif
    IN_GOROUTINE(dump_with_no_descriptor_free);
}
