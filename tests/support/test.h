/* The test harness. A file holds cases; CTest runs each as a process of its own, on a plain thread
 * with the runtime not yet started. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

void test_register(const char *name, void (*run)(void));
__attribute__((noreturn, format(printf, 3, 4))) void test_fail(const char *file, int line,
                                                               const char *format, ...);
/* Only for what this machine or build cannot do. */
__attribute__((noreturn)) void test_skip(const char *reason);

/* A case that runs once, and chooses its own number of Ps if it cares. */
#define TEST_ONCE(name)                                                                            \
    static void name(void);                                                                        \
    __attribute__((constructor)) static void register_##name(void)                                 \
    {                                                                                              \
        test_register(#name, name);                                                                \
    }                                                                                              \
    static void name(void)
/* A case that runs at 1, 2 and 8 Ps. */
#define TEST(name) TEST_ONCE(name)
/* As TEST_ONCE, while no other test runs: it measures the use of CPUs. */
#define TEST_ALONE(name) TEST_ONCE(name)

#define CHECK(condition) ((condition) ? (void)0 : test_fail(__FILE__, __LINE__, "%s", #condition))

#define CHECK_OP(left, op, right)                                                                  \
    do {                                                                                           \
        long long left_value = (long long)(left);                                                  \
        long long right_value = (long long)(right);                                                \
        if (!(left_value op right_value))                                                          \
            test_fail(__FILE__, __LINE__, "%s %s %s, but they are %lld and %lld", #left, #op,      \
                      #right, left_value, right_value);                                            \
    } while (0)
#define CHECK_EQ(left, right) CHECK_OP(left, ==, right)

void test_check_contains(const char *file, int line, const char *text, const char *part);
#define CHECK_CONTAINS(text, part) test_check_contains(__FILE__, __LINE__, text, part)

/* Runs fn under goro_main. */
#define IN_GOROUTINE(fn) CHECK_EQ(goro_main(fn, NULL), 0)

typedef struct TestChild {
    int status;     /* as from waitpid */
    bool timed_out; /* it was killed at the limit */
    char *output;   /* standard output and error together; kept until the next test_child */
} TestChild;

/* Runs fn in a forked child for at most limit_ms. Call it before the runtime starts. */
TestChild test_child(void (*fn)(void), int limit_ms);

/* Checks that fn aborts with "goro: fatal: " and `message` in its output, and returns the output.
 */
const char *test_check_fatal(const char *file, int line, void (*fn)(void), const char *message);
#define CHECK_FATAL(fn, message) test_check_fatal(__FILE__, __LINE__, fn, message)

/* Whether this runs under a sanitizer, Valgrind or qemu: the build says so through
 * GORO_TEST_SLOW in the environment. */
bool test_is_slow(void);
/* count, or a twentieth of it where test_is_slow. */
long test_scaled(long count);

bool test_is_emulated(void);
bool test_is_under_tsan(void);

/* These skip the case in a build that rules the feature out. */
void test_needs_migration(void);
void test_needs_deadlock_reports(void);

#ifdef __cplusplus
}
#endif
