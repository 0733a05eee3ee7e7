#include "support.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void run(const char *command, char *output, size_t size)
{
    FILE *stream = popen(command, "r"); /* NOLINT(cert-env33-c): the text is all the test's own */
    CHECK(stream);
    output[fread(output, 1, size - 1, stream)] = '\0';
    if (pclose(stream) != 0)
        test_fail(__FILE__, __LINE__, "%s failed:\n%s", command, output);
}

const char *pprof(int profile, const char *options)
{
    /* The program that `go tool pprof` runs. Finding it takes far longer than running it. */
    static char program[1024];
    if (!*program) {
        run("'" GO_PROGRAM "' tool -n pprof", program, sizeof program);
        program[strcspn(program, "\n")] = '\0';
    }
    static char output[1 << 20];
    char command[2048];
    snprintf(command, sizeof command, "'%s' -symbolize=none %s /proc/%d/fd/%d 2>&1", program,
             options, getpid(), profile);
    run(command, output, sizeof output);
    return output;
}

static int64_t sum(int profile, const char *column, const char *filters)
{
    static const char heading[] = "Showing nodes accounting for ";
    char options[512];
    snprintf(options, sizeof options, "-top -nodefraction=0 %s %s", column, filters);
    const char *report = pprof(profile, options);
    CHECK_CONTAINS(report, heading);
    return strtoll(strstr(report, heading) + strlen(heading), NULL, 10);
}

int64_t pprof_count(int profile, const char *filters)
{
    return sum(profile, "-sample_index=0", filters);
}

int64_t pprof_nanoseconds(int profile, const char *filters)
{
    return sum(profile, "-sample_index=1 -unit=ns", filters);
}

void await_state(const char *state, int count)
{
    while (count_in_state(state) != count)
        usleep(1000);
}
