#include "support.h"

int exit_code_of(pid_t child)
{
    int status;
    CHECK_OP(child, >, 0);
    CHECK_EQ(waitpid(child, &status, 0), child);
    if (!WIFEXITED(status))
        test_fail(__FILE__, __LINE__, "the child died of signal %d", WTERMSIG(status));
    return WEXITSTATUS(status);
}

void in_child(void (*fn)(void))
{
    pid_t child = fork();
    if (child == 0) {
        fn();
        _exit(0);
    }
    CHECK_EQ(exit_code_of(child), 0);
}

void on_thread(void *(*fn)(void *))
{
    pthread_t thread;
    CHECK_EQ(pthread_create(&thread, NULL, fn, NULL), 0);
    CHECK_EQ(pthread_join(thread, NULL), 0);
}

typedef struct Relay {
    goro_chan *chan;
    int pipe[2];
} Relay;

static void pipe_to_channel(void *arg)
{
    Relay *relay = arg;
    char byte;
    CHECK_EQ(goro_read(relay->pipe[0], &byte, 1), 1);
    CHECK_EQ(goro_chan_send(relay->chan, &byte), 0);
}

static void write_later(void *arg)
{
    Relay *relay = arg;
    CHECK_EQ(goro_sleep(GORO_MS), 0);
    CHECK_EQ(goro_write(relay->pipe[1], "x", 1), 1);
}

void use_the_runtime(void)
{
    Relay relay = {.chan = goro_chan_new(1, 0)};
    CHECK_EQ(pipe(relay.pipe), 0);
    goro_wg group = {0};
    CHECK_EQ(goro_wg_go(&group, pipe_to_channel, &relay), 0);
    CHECK_EQ(goro_wg_go(&group, write_later, &relay), 0);
    char byte = 0;
    CHECK_EQ(goro_chan_recv(relay.chan, &byte), 0);
    CHECK_EQ(byte, 'x');
    goro_wg_wait(&group);
    goro_chan_unref(relay.chan);
    CHECK_EQ(goro_close(relay.pipe[0]), 0);
    CHECK_EQ(goro_close(relay.pipe[1]), 0);
}

void await_waiters(const char *state, int count)
{
    while (count_in_state(state) < count)
        goro_sleep(GORO_MS);
}
