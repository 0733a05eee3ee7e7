#include "../faults/filter.h"
#include "support.h"

#include <goro/process.h>

#include <fcntl.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define SHELL(script) WORDS("sh", "-c", script)
#define PIPE                                                                                       \
    {                                                                                              \
        .kind = GORO_STDIO_PIPE                                                                    \
    }

static void check_output(const goro_command *command, const char *out, const char *err)
{
    goro_capture capture = {0};
    CHECK_EQ(goro_process_run(command, &capture), 0);
    CHECK_CONTAINS(capture.out, out);
    CHECK_EQ(capture.out_size, strlen(out));
    CHECK(err ? strcmp(capture.err, err) == 0 : !capture.err);
    free(capture.out);
    free(capture.err);
}

static void check_no_child_is_left(void)
{
    CHECK(waitpid(-1, NULL, WNOHANG) < 0 && errno == ECHILD);
}

static int lowest_free_descriptor(void)
{
    int fd = new_file();
    CHECK_EQ(close(fd), 0);
    return fd;
}

/* The child has written a line. */
static void await_line(const goro_process *process)
{
    char byte = 0;
    while (byte != '\n')
        CHECK_EQ(goro_read(process->out, &byte, 1), 1);
}

TEST_ONCE(no_shell_reads_the_arguments)
{
    check_output(&(goro_command){.argv = WORDS("printf", "[%s]", "a b", "$HOME; *", "", "é\n")},
                 "[a b][$HOME; *][][é\n]", "");
}

TEST_ONCE(the_environment_directory_and_name_are_as_given)
{
    check_output(&(goro_command){.path = "./sh",
                                 .argv = WORDS("named", "-c", "echo $0 $A $HOME; test -x ./sh"),
                                 .env = WORDS("A=1"),
                                 .dir = "/bin"},
                 "named 1\n", "");
    CHECK_EQ(setenv("A", "2", 1), 0);
    check_output(&(goro_command){.argv = SHELL("echo $A")}, "2\n", "");
}

TEST_ONCE(the_status_is_that_of_waitpid)
{
    int status = goro_process_run(&(goro_command){.argv = SHELL("exit 3")}, NULL);
    CHECK(WIFEXITED(status) && WEXITSTATUS(status) == 3);

    goro_process process;
    CHECK_EQ(goro_process_start(&process, &(goro_command){.argv = WORDS("sleep", "1000")}), 0);
    CHECK_EQ(goro_process_signal(&process, SIGTERM), 0);
    status = goro_process_wait(&process);
    CHECK(WIFSIGNALED(status) && WTERMSIG(status) == SIGTERM);
    CHECK_EQ(goro_process_signal(&process, SIGTERM), -ESRCH);
    CHECK_EQ(goro_process_wait(&process), -ECHILD);
    CHECK_EQ(goro_process_signal(&(goro_process){0}, 0), -ESRCH);
    CHECK_EQ(goro_process_wait(&(goro_process){0}), -ECHILD);
}

TEST_ONCE(a_failed_start_leaves_nothing)
{
    const struct {
        goro_command command;
        int error;
    } cases[] = {
        {{.argv = NULL}, -EINVAL},
        {{.argv = (const char *const[]){NULL}}, -EINVAL},
        {{.argv = WORDS("true"), .flags = 64}, -EINVAL},
        {{.argv = WORDS("true"), .cancel_signal = 1000}, -EINVAL},
        {{.argv = WORDS("true"), .reserved[7] = 1}, -EINVAL},
        {{.argv = WORDS("true"), .out.kind = GORO_STDIO_OUTPUT}, -EINVAL},
        {{.argv = WORDS("true"), .out.fd = 1}, -EINVAL},
        {{.argv = WORDS("true"), .in = {GORO_STDIO_FD, -1}}, -EBADF},
        {{.argv = WORDS("true"), .fds = (int[]){900}, .fd_count = 1}, -EBADF},
        {{.argv = WORDS("no-such-program"), .in = PIPE, .out = PIPE}, -ENOENT},
        {{.argv = WORDS("true"), .dir = "/no/such/directory", .err = PIPE}, -ENOENT},
        {{.argv = WORDS("/dev/null")}, -EACCES},
    };
    use_the_runtime();
    int lowest = lowest_free_descriptor();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        /* Under qemu-user, libc is not told that exec has failed. */
        if (EMULATED && (cases[i].error == -ENOENT || cases[i].error == -EACCES))
            continue;
        goro_process process;
        CHECK_EQ(goro_process_start(&process, &cases[i].command), cases[i].error);
        CHECK(process.in == -1 && process.out == -1 && process.err == -1);
        CHECK_EQ(goro_process_wait(&process), -ECHILD);
    }
    CHECK_EQ(lowest_free_descriptor(), lowest);
    check_no_child_is_left();
}

TEST(input_and_both_outputs_flow_at_once)
{
    static char input[1 << 20];
    for (size_t i = 0; i < sizeof input; i++)
        input[i] = (char)(i % 251);
    goro_capture capture = {.input = input, .input_size = sizeof input, .limit = sizeof input};
    CHECK_EQ(goro_process_run(&(goro_command){.argv = WORDS("tee", "/dev/stderr")}, &capture), 0);
    CHECK(capture.out_size == sizeof input && memcmp(capture.out, input, sizeof input) == 0);
    CHECK(capture.err_size == sizeof input && memcmp(capture.err, input, sizeof input) == 0);
    free(capture.out);
    free(capture.err);

    CHECK_EQ(goro_process_run(&(goro_command){.argv = WORDS("true")}, &capture), 0);
    free(capture.out);
    free(capture.err);
}

TEST(output_beyond_the_limit_kills_the_child)
{
    goro_capture capture = {.limit = 5000};
    goro_command endless = {.argv = SHELL("yes; exec sleep 1000")};
    CHECK_EQ(goro_process_run(&endless, &capture), -EMSGSIZE);
    CHECK_EQ(capture.out_size, 5000);
    CHECK_EQ(strlen(capture.out), 5000);
    free(capture.out);
    free(capture.err);
    check_no_child_is_left();
}

TEST_ONCE(one_childs_pipe_feeds_another)
{
    signal(SIGPIPE, SIG_IGN);
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGPIPE);
    CHECK_EQ(sigprocmask(SIG_BLOCK, &blocked, NULL), 0);
    goro_process yes;
    CHECK_EQ(goro_process_start(&yes, &(goro_command){.argv = WORDS("yes"), .out = PIPE}), 0);
    check_output(&(goro_command){.argv = WORDS("head", "-n2"), .in = {GORO_STDIO_FD, yes.out}},
                 "y\ny\n", "");
    CHECK_EQ(goro_close(yes.out), 0);
    int status = goro_process_wait(&yes);
    CHECK(WIFSIGNALED(status) && WTERMSIG(status) == SIGPIPE);
}

static void put_file_at(int number, const char *text)
{
    int fd = new_file();
    CHECK_EQ(pwrite(fd, text, strlen(text), 0), strlen(text));
    if (fd != number)
        CHECK(dup3(fd, number, O_CLOEXEC) == number && close(fd) == 0);
}

TEST_ONCE(descriptors_may_swap_numbers_and_streams_may_be_closed)
{
    put_file_at(3, "three ");
    put_file_at(4, "four ");
    CHECK(close(STDIN_FILENO) == 0 && close(STDOUT_FILENO) == 0);
    check_output(&(goro_command){.argv = SHELL("cat; cat <&3; cat <&4; echo joined >&2"),
                                 .err.kind = GORO_STDIO_OUTPUT,
                                 .fds = (int[]){4, 3},
                                 .fd_count = 2},
                 "four three joined\n", NULL);
}

static int check_deadline(void *arg UNUSED)
{
    goro_scope scope;
    goro_scope_begin(&scope, 20 * GORO_MS);
    CHECK_EQ(goro_process_run(&(goro_command){.argv = WORDS("sleep", "1000")}, NULL), -ETIMEDOUT);
    CHECK_EQ(goro_process_run(&(goro_command){.argv = WORDS("true")}, NULL), -ETIMEDOUT);
    CHECK_EQ(goro_scope_end(&scope), -ETIMEDOUT);
    check_no_child_is_left();
    return 0;
}

TEST(a_deadline_kills_and_reaps)
{
    check_deadline(NULL);
    IN_GOROUTINE(check_deadline);
}

TEST_ONCE(waiting_works_on_a_kernel_without_pidfds)
{
    if (filter_install(434, ANY_ARGUMENT, SECCOMP_RET_ERRNO | ENOSYS, 0) != 0)
        test_skip("seccomp filters are not allowed");
    check_output(&(goro_command){.argv = SHELL("exec >&- 2>&-; sleep 0.02")}, "", "");
    check_deadline(NULL);
}

/* Returns what the child wrote after its first line. Nobody waits for it until its pipe has closed.
 */
static const char *cancel_once_ready(goro_command command)
{
    static char rest[64];
    command.out.kind = GORO_STDIO_PIPE;
    goro_scope scope;
    goro_scope_begin(&scope, GORO_FOREVER);
    goro_process process;
    CHECK_EQ(goro_process_start(&process, &command), 0);
    await_line(&process);
    goro_scope_cancel(&scope);
    FILE *pipe = fdopen(process.out, "r");
    rest[fread(rest, 1, sizeof rest - 1, pipe)] = '\0';
    CHECK_EQ(fclose(pipe), 0);
    CHECK_EQ(goro_process_wait(&process), -ECANCELED);
    CHECK_EQ(goro_scope_end(&scope), 0);
    check_no_child_is_left();
    return rest;
}

TEST(cancellation_reaches_the_group_before_anybody_waits)
{
    cancel_once_ready(
        (goro_command){.argv = SHELL("sleep 1000 & echo; wait"), .flags = GORO_PROCESS_GROUP});
}

TEST(a_gentle_signal_is_followed_by_sigkill)
{
    goro_command command = {
        .argv = SHELL("trap 'echo bye; exit' TERM; echo; while :; do sleep 0.01; done"),
        .cancel_signal = SIGTERM,
        .kill_delay = GORO_FOREVER};
    CHECK_CONTAINS(cancel_once_ready(command), "bye");
    command.argv = SHELL("trap '' TERM; echo; exec sleep 1000");
    command.kill_delay = 10 * GORO_MS;
    cancel_once_ready(command);
}

TEST(an_unscoped_child_outlives_the_scope)
{
    goro_scope scope;
    goro_scope_begin(&scope, GORO_FOREVER);
    goro_process cat;
    goro_command command = {
        .argv = WORDS("cat"), .in = PIPE, .out = PIPE, .flags = GORO_PROCESS_UNSCOPED};
    CHECK_EQ(goro_process_start(&cat, &command), 0);
    goro_scope_cancel(&scope);
    CHECK_EQ(goro_scope_end(&scope), 0);
    CHECK_EQ(goro_write(cat.in, "\n", 1), 1);
    await_line(&cat);
    CHECK_EQ(goro_close(cat.in), 0);
    CHECK_EQ(goro_process_wait(&cat), 0);
    CHECK_EQ(goro_close(cat.out), 0);
}

static int wait_for_child(void *process)
{
    return goro_process_wait(process);
}

TEST_ONCE(waiting_takes_no_thread)
{
    enum {
        CHILDREN = 60
    };
    static goro_process children[CHILDREN];
    goro_maxprocs(2);
    int ends[2];
    CHECK_EQ(pipe2(ends, O_CLOEXEC), 0);
    goro_scope scope;
    goro_scope_begin(&scope, GORO_FOREVER);
    for (int i = 0; i < CHILDREN; i++) {
        goro_command command = {.argv = WORDS("cat"), .in = {GORO_STDIO_FD, ends[0]}};
        CHECK_EQ(goro_process_start(&children[i], &command), 0);
        CHECK_EQ(goro_scope_go(&scope, wait_for_child, &children[i]), 0);
    }
    await_waiters("fd wait", CHILDREN);
    CHECK_OP(thread_count(), <, CHILDREN / 2);
    CHECK_EQ(close(ends[1]), 0);
    CHECK_EQ(goro_scope_end(&scope), 0);
    check_no_child_is_left();
}
