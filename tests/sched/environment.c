/* GORO_MAXPROCS and GORO_DEBUG. The keys that change preemption are tested with it. */
#include "support.h"

#include <regex.h>
#include <stdio.h>

static void print_procs(void)
{
    start(spinner, NULL);
    finish_all();
    printf("procs=%d;\n", goro_maxprocs(0));
}

static const char *run_with(const char *variable, const char *value, int warnings)
{
    CHECK_EQ(setenv(variable, value, 1), 0);
    const char *output = output_of(print_procs);
    if (occurrences(output, "goro: ") != warnings || (warnings && !strstr(output, variable)))
        test_fail(__FILE__, __LINE__, "%s=\"%s\" should give %d warnings that name it:\n%s",
                  variable, value, warnings, output);
    return output;
}

TEST_ONCE(maxprocs_sets_the_number)
{
    CHECK_CONTAINS(run_with("GORO_MAXPROCS", "1", 0), "procs=1;");
    CHECK_CONTAINS(run_with("GORO_MAXPROCS", "1024", 0), "procs=1024;");
    const char *sevens[] = {"7", " 7", "7 ", "\t7\r\n", "007", "+7"};
    for (size_t i = 0; i < COUNT_OF(sevens); i++)
        CHECK_CONTAINS(run_with("GORO_MAXPROCS", sevens[i], 0), "procs=7;");
    CHECK_CONTAINS(run_with("GORO_MAXPROCS", "010", 0), "procs=10;");
}

TEST_ONCE(bad_maxprocs_gives_one_warning_and_the_default)
{
    char usual[32];
    CHECK_EQ(unsetenv("GORO_MAXPROCS"), 0);
    (void)snprintf(usual, sizeof usual, "%s", output_of(print_procs));
    CHECK_CONTAINS(run_with("GORO_MAXPROCS", "", 0), usual);

    char very_long[5000] = {0};
    memset(very_long, '9', sizeof very_long - 1);
    const char *bad[] = {"0",   "-1",  "1025",       "many", "7x",     "7 7",
                         "7.5", "0x7", "4294967303", "%s%n", very_long};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        CHECK_CONTAINS(run_with("GORO_MAXPROCS", bad[i], 1), usual);
}

TEST_ONCE(good_debug_settings_are_silent)
{
    const char *good[] = {"",
                          "asyncpreemptoff=0",
                          "asyncpreemptoff=1",
                          "migrate=0,migrate=1",
                          "preemptsignal=tgkill",
                          "deadlock=0",
                          "deadlock=1,",
                          "schedtrace=0",
                          " migrate = 1 , preemptsignal = tgkill\r\n"};
    for (size_t i = 0; i < COUNT_OF(good); i++)
        run_with("GORO_DEBUG", good[i], 0);
}

TEST_ONCE(bad_debug_settings_give_one_warning)
{
    const char *bad[] = {"nonsense=1",
                         "migrate",
                         "migrate=",
                         "migrate=2",
                         "migrates=1",
                         "migrat=1",
                         "=1",
                         "asyncpreemptoff=maybe",
                         "preemptsignal=smoke",
                         "deadlock=-1",
                         "schedtrace=-5",
                         "schedtrace=often",
                         "schedtrace=99999999999999999999999",
                         "%s%n=%s",
                         "migrate=1;deadlock=0"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        run_with("GORO_DEBUG", bad[i], 1);
}

/* Waits until this child's own output, which is a file, matches the pattern. */
static void await_output(const char *pattern)
{
    regex_t compiled;
    CHECK_EQ(regcomp(&compiled, pattern, REG_EXTENDED | REG_NEWLINE | REG_NOSUB), 0);
    static char output[1 << 20];
    do {
        block_for(5 * GORO_MS);
        CHECK_OP(pread(STDERR_FILENO, output, sizeof output - 1, 0), >=, 0);
    } while (regexec(&compiled, output, 0, NULL, 0) != 0);
    regfree(&compiled);
}

static void spawn_three_and_spin(void *arg)
{
    start_many(3, spinner);
    spinner(arg);
}

static void trace_idle_then_busy(void)
{
    CHECK_EQ(goro_maxprocs(0), 2);
    await_output("^goro: sched [0-9]+ms: procs=2 idleprocs=2 threads=[0-9]+ spinning=0 "
                 "idlethreads=[0-9]+ suspended=0 global=0 \\[0 0\\]$");
    CHECK_EQ(goro_maxprocs(1), 2);
    start(spawn_three_and_spin, NULL);
    await_output("^goro: sched [0-9]+ms: procs=1 idleprocs=0 threads=[1-9][0-9]* spinning=0 "
                 "idlethreads=[0-9]+ suspended=0 global=0 \\[[23]\\]$");
    start_many(5, spinner);
    await_output(" global=5 \\[[23]\\]$");
    finish_all();
}

TEST_ONCE(schedtrace_shows_procs_threads_and_queues)
{
    set_procs(2);
    set_debug("schedtrace=5,asyncpreemptoff=1");
    output_of(trace_idle_then_busy);
}

static void trace_suspended(void)
{
    start_many(3, spinner);
    await_output(" procs=1 idleprocs=0 .* suspended=2 ");
    finish_all();
}

TEST_ONCE(schedtrace_shows_preempted_goroutines)
{
    set_procs(1);
    set_debug("schedtrace=5");
    output_of(trace_suspended);
}

static void wait_for_gate(void *gate)
{
    goro_wg_wait(gate);
}

static void trace_in_detail(void)
{
    static goro_wg gate;
    goro_wg_add(&gate, 1);
    start(wait_for_gate, &gate);
    start_many(2, spinner);
    await_output("^  P0: status=running m=[0-9]+ runqsize=0 runnext=nil ");
    await_output("^  M[0-9]+: status=running tid=[0-9]+ p=0 curg=[23] ");
    await_output("^  M[0-9]+: status=suspended tid=[0-9]+ p=nil curg=[23] ");
    await_output("^  G1: status=waiting\\(wait group\\) m=nil$");
    await_output("^  G[23]: status=preempted m=[0-9]+$");
    goro_wg_done(&gate);
    finish_all();
}

TEST_ONCE(scheddetail_lists_every_p_m_and_g)
{
    set_procs(1);
    set_debug("schedtrace=5,scheddetail=1");
    output_of(trace_in_detail);
}

static void trace_three_lines(void)
{
    CHECK_OP(goro_maxprocs(0), >, 0);
    await_output("(goro: sched .*\n){3}");
}

TEST_ONCE(a_bad_setting_spares_the_rest_and_schedtrace_keeps_its_period)
{
    set_debug("nonsense=1, schedtrace = 20 ");
    const char *output = output_of(trace_three_lines);
    CHECK_EQ(occurrences(output, "GORO_DEBUG"), 1);
    const char *prefix = "goro: sched ";
    long lines = 0;
    for (const char *line = output; (line = strstr(line, prefix)); line++)
        CHECK_OP(strtol(line + strlen(prefix), NULL, 10), >=, 20 * lines++);
}
