/* Descriptors that somebody else reads, or makes blocking. Duplicates stand in for other processes:
 * goro takes each for a descriptor of its own, so their users race. */
#include "support.h"

#include <sys/stat.h>
#include <termios.h>

enum {
    RACERS = 4
};

typedef struct Racer {
    Task task;
    goro_scope *scope;
} Racer;

static int run_racer(void *argument)
{
    Racer *racer = argument;
    racer->task.result = racer->task.call(&racer->task);
    goro_scope_cancel(racer->scope);
    return 0;
}

/* One of them gets what `feed` sends and cancels the rest, who must come back. */
static void race(int fd, long (*call)(Task *), void (*feed)(int), int far)
{
    int copies[RACERS];
    for (int i = 0; i < RACERS; i++)
        copies[i] = i ? dup(fd) : fd;
    for (long round = test_scaled(200); round > 0; round--) {
        goro_scope scope;
        goro_scope_begin(&scope, GORO_FOREVER);
        Racer racers[RACERS];
        for (int i = 0; i < RACERS; i++) {
            racers[i] = (Racer){{.call = call, .fd = copies[i]}, &scope};
            CHECK_EQ(goro_scope_go(&scope, run_racer, &racers[i]), 0);
        }
        feed(far);
        (void)goro_scope_end(&scope);
        int winners = 0;
        for (int i = 0; i < RACERS; i++) {
            long result = racers[i].task.result;
            CHECK(result > 0 || result == -ECANCELED);
            winners += result > 0;
            if (result > 0 && call == accept_one)
                CHECK_EQ(goro_close((int)result), 0);
        }
        CHECK_EQ(winners, 1);
    }
}

static void send_byte(int fd)
{
    CHECK_EQ(write(fd, "x", 1), 1);
}

static void dial_once(int listener)
{
    struct sockaddr_storage address;
    socklen_t size = sizeof address;
    CHECK_EQ(getsockname(listener, (struct sockaddr *)&address, &size), 0);
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(connect(fd, (struct sockaddr *)&address, size) == 0 && close(fd) == 0);
}

TEST(acceptors_race_on_a_listener_that_was_made_blocking)
{
    Listener listener = listen_on("tcp", "127.0.0.1:0");
    CHECK_EQ(fcntl(listener.fd, F_SETFL, 0), 0);
    race(listener.fd, accept_one, dial_once, listener.fd);
    CHECK(!(fcntl(listener.fd, F_GETFL) & O_NONBLOCK));
}

TEST(readers_race_on_a_fifo)
{
    char folder[] = "/tmp/goro-test-XXXXXX", path[64];
    CHECK(mkdtemp(folder));
    snprintf(path, sizeof path, "%s/fifo", folder);
    CHECK_EQ(mkfifo(path, 0600), 0);
    int fifo = open(path, O_RDWR);
    CHECK(unlink(path) == 0 && rmdir(folder) == 0);
    CHECK(goro_adopt(fifo) == 0 && fcntl(fifo, F_SETFL, 0) == 0);
    race(fifo, read_byte, send_byte, dup(fifo));
}

static Pair open_terminal(void)
{
    Pair pair = {.far = posix_openpt(O_RDWR | O_NOCTTY)};
    if (pair.far < 0)
        test_skip("there are no pseudo-terminals");
    CHECK(grantpt(pair.far) == 0 && unlockpt(pair.far) == 0);
    pair.near = open(ptsname(pair.far), O_RDWR | O_NOCTTY);
    struct termios modes;
    CHECK_EQ(tcgetattr(pair.near, &modes), 0);
    cfmakeraw(&modes);
    CHECK_EQ(tcsetattr(pair.near, TCSANOW, &modes), 0);
    return pair;
}

TEST(readers_race_on_a_terminal)
{
    Pair terminal = open_terminal();
    race(terminal.near, read_byte, send_byte, terminal.far);
}

/* With no race needed: a terminal that is ready for a write takes only some of a large one. */
static void flood_a_terminal(void)
{
    Pair terminal = open_terminal();
    goro_scope scope;
    goro_scope_begin(&scope, 20 * GORO_MS);
    long written = write_flood(&(Task){.fd = terminal.near, .byte = 'a'});
    CHECK_EQ(goro_scope_end(&scope), -ETIMEDOUT);
    CHECK_OP(written, <, FLOOD_SIZE);
    if (written != -ETIMEDOUT)
        expect_run(terminal.far, 'a', (size_t)written);
    close_pair(terminal);
}

TEST(a_deadline_ends_a_write_that_blocks)
{
    both_ways(flood_a_terminal);
}
