#include "test.h"

#include "settle.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    CASES_MAX = 256,
    EXIT_SKIPPED = 77
};

static struct {
    const char *name;
    void (*run)(void);
} cases[CASES_MAX];
static int case_count;

void test_register(const char *name, void (*run)(void))
{
    CHECK(case_count < CASES_MAX);
    cases[case_count].name = name;
    cases[case_count++].run = run;
}

void test_fail(const char *file, int line, const char *format, ...)
{
    /* No stdio stream: a stopped goroutine may hold its lock. */
    char message[4096];
    int length = snprintf(message, sizeof message, "%s:%d: failed: ", file, line);
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message + length, sizeof message - (size_t)length - 1, format, arguments);
    va_end(arguments);
    size_t size = strlen(message);
    message[size++] = '\n';
    (void)!write(STDERR_FILENO, message, size);
    _exit(1);
}

void test_skip(const char *reason)
{
    dprintf(STDERR_FILENO, "skipped: %s\n", reason);
    _exit(EXIT_SKIPPED);
}

void test_check_contains(const char *file, int line, const char *text, const char *part)
{
    if (!strstr(text, part))
        test_fail(file, line, "no \"%s\" in:\n%s", part, text);
}

static int64_t milliseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

TestChild test_child(void (*fn)(void), int limit_ms)
{
    static char *output;
    int capture = memfd_create("output", MFD_CLOEXEC);
    CHECK(capture >= 0 && fcntl(capture, F_SETFL, O_APPEND) == 0);
    pid_t pid = fork();
    CHECK(pid >= 0);
    if (pid == 0) {
        CHECK(dup2(capture, STDOUT_FILENO) >= 0 && dup2(capture, STDERR_FILENO) >= 0);
        fn();
        exit(0);
    }

    TestChild child = {0};
    int64_t deadline = milliseconds() + limit_ms;
    while (waitpid(pid, &child.status, WNOHANG) != pid) {
        if (!child.timed_out && milliseconds() > deadline) {
            child.timed_out = true;
            kill(pid, SIGKILL);
        }
        usleep(1000);
    }
    off_t size = lseek(capture, 0, SEEK_END);
    free(output);
    child.output = output = calloc(1, (size_t)size + 1);
    CHECK(output && pread(capture, output, (size_t)size, 0) == size);
    close(capture);
    return child;
}

const char *test_check_fatal(const char *file, int line, void (*fn)(void), const char *message)
{
    TestChild child = test_child(fn, 30000);
    if (!WIFSIGNALED(child.status) || WTERMSIG(child.status) != SIGABRT)
        test_fail(file, line, "no abort (status %#x):\n%s", (unsigned)child.status, child.output);
    test_check_contains(file, line, child.output, "goro: fatal: ");
    test_check_contains(file, line, child.output, message);
    return child.output;
}

/* Without the first option, ThreadSanitizer idles for a second as each test exits. The tests of
 * exhaustion need the second. */
const char *__tsan_default_options(void);
const char *__tsan_default_options(void)
{
    return "atexit_sleep_ms=0:allocator_may_return_null=1";
}

const char *__asan_default_options(void);
const char *__asan_default_options(void)
{
    return "allocator_may_return_null=1";
}

bool test_is_slow(void)
{
    return getenv("GORO_TEST_SLOW") != NULL;
}

long test_scaled(long count)
{
    return test_is_slow() ? (count + 19) / 20 : count;
}

bool test_is_emulated(void)
{
    return EMULATED;
}

bool test_is_under_tsan(void)
{
    return strstr(SANITIZERS, "thread") != NULL;
}

void test_needs_migration(void)
{
    if (strstr(SANITIZERS, "address") || test_is_under_tsan())
        test_skip("nothing migrates under a sanitizer");
}

void test_needs_deadlock_reports(void)
{
    if (EMULATED || test_is_under_tsan())
        test_skip("ThreadSanitizer's or an emulator's own thread might wake somebody");
}

int main(int argc, char **argv)
{
    /* AddressSanitizer's malloc stays locked in the child if a thread was starting at the fork. */
    if (strstr(SANITIZERS, "address"))
        CHECK_EQ(pthread_atfork(let_other_threads_settle, NULL, NULL), 0);
    for (int i = 0; argc == 2 && i < case_count; i++) {
        if (strcmp(argv[1], cases[i].name) == 0) {
            cases[i].run();
            return 0;
        }
    }
    dprintf(STDERR_FILENO, "usage: %s CASE, one of:\n", argv[0]);
    for (int i = 0; i < case_count; i++)
        dprintf(STDERR_FILENO, "  %s\n", cases[i].name);
    return 2;
}
