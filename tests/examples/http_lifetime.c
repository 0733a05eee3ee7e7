/* How the HTTP example's connections end: deadlines, a lack of descriptors, and stopping. */
#include "server_process.h"
#include "test.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define HELLO "Hello, world!\n"
#define GET_HELLO "GET / HTTP/1.1\r\nHost: test\r\n\r\n"
#define AWAITING_BODY " HTTP/1.1\r\nHost: test\r\nExpect: 100-continue\r\nContent-Length: 4\r\n\r\n"
/* Longer than a test may run, so that only a stop can end an idle connection. */
#define NO_IDLE_TIMEOUT "--idle-timeout=3600000"

static void greet(int fd)
{
    client_send(fd, GET_HELLO);
    expect_response(fd, 200, HELLO);
}

/* Sends text again and again, far more often than the timeout, until the server reacts. */
static void drip(int fd, const char *text)
{
    for (int drops = 0; !client_poll(fd, 5); drops++) {
        CHECK_OP(drops, <, 1600); /* short of the limit on a head's size */
        (void)send(fd, text, strlen(text), MSG_NOSIGNAL);
    }
}

TEST(an_idle_connection_is_closed)
{
    server_start("--idle-timeout=30", 0);
    expect_end(client_connect());
    int fd = client_connect();
    drip(fd, "\r\n");
    char byte;
    CHECK_OP(recv(fd, &byte, 1, 0), <=, 0);
    close(fd);
    server_stop();
}

/* Returns once the server has only two goroutines: one accepts, and one answers this. */
static void await_clients_asleep(void)
{
    for (int goroutines = 0; goroutines != 2; usleep(20000)) {
        int fd = client_connect();
        client_send(fd, "GET /metrics HTTP/1.0\r\n\r\n");
        static char text[16384];
        ssize_t size = recv(fd, text, sizeof text - 1, MSG_WAITALL);
        CHECK_OP(size, >, 0);
        text[size] = '\0';
        close(fd);
        goroutines = 0;
        for (char *at = text; (at = strstr(at, "\ngoro_goroutines{"));)
            goroutines += (int)strtol(strchr(at, ' '), &at, 10);
    }
}

TEST_ONCE(silent_clients_have_no_goroutine)
{
    server_start(NO_IDLE_TIMEOUT, 0);
    int clients[20];
    for (int i = 0; i < 20; i++)
        greet(clients[i] = client_connect());
    await_clients_asleep();
    for (int i = 0; i < 10; i++)
        greet(clients[i]);
    server_signal(SIGTERM);
    for (int i = 0; i < 20; i++)
        expect_end(clients[i]);
    CHECK_EQ(server_wait(), 0);
}

TEST(a_drip_does_not_extend_the_read_deadline)
{
    server_start("--read-timeout=30", 0);
    int idle = client_connect();
    greet(idle);
    const char *starts[] = {"GET / HTTP/1.1\r\nHost: ",
                            "POST /echo HTTP/1.1\r\nHost: test\r\nContent-Length: 9999\r\n\r\n"};
    for (int i = 0; i < 2; i++) {
        int fd = client_connect();
        client_send(fd, starts[i]);
        drip(fd, "x");
        expect_response(fd, 408, NULL);
        expect_end(fd);
    }
    greet(idle); /* the read deadline does not count the time between requests */
    close(idle);
    server_stop();
}

TEST(a_client_that_never_reads_is_dropped)
{
    static const char head[] = "POST /echo HTTP/1.1\r\nHost: test\r\nContent-Length: 65536\r\n\r\n";
    static char request[sizeof head - 1 + 65536];
    memcpy(request, head, sizeof head - 1);
    server_start("--write-timeout=30", 0);
    int fd = client_connect();
    while (send(fd, request, sizeof request, MSG_NOSIGNAL) > 0)
        continue;
    CHECK(errno == ECONNRESET || errno == EPIPE);
    close(fd);
    server_stop();
}

TEST(slow_and_vanishing_clients_delay_no_other)
{
    server_start(NULL, 0);
    int slow = client_connect();
    client_send(slow, "POST /echo" AWAITING_BODY);
    expect_head(slow, 100);
    for (int i = 0; i < 20; i++) {
        int fd = client_connect();
        client_send(fd, i % 2 ? GET_HELLO GET_HELLO : "GET / HT");
        struct linger reset = {.l_onoff = 1};
        CHECK_EQ(setsockopt(fd, SOL_SOCKET, SO_LINGER, &reset, sizeof reset), 0);
        close(fd);
    }
    int other = client_connect();
    greet(other);
    client_send(slow, "late");
    expect_response(slow, 200, "late");
    close(slow);
    close(other);
    server_stop();
}

TEST(accepting_resumes_when_descriptors_come_free)
{
    enum {
        FILE_LIMIT = 40,
        CLIENTS = 50
    };
    server_start(NULL, FILE_LIMIT);
    int clients[CLIENTS];
    for (int i = 0; i < CLIENTS; i++)
        clients[i] = client_connect();
    server_await_line("Too many open files; trying again in 10 ms");
    for (int i = 0; i < CLIENTS; i++) {
        greet(clients[i]);
        close(clients[i]);
    }
    server_stop();
}

static void stop_gracefully(int signal_number)
{
    server_start(NO_IDLE_TIMEOUT, 0);
    int idle = client_connect();
    greet(idle);
    int in_head = client_connect();
    client_send(in_head, GET_HELLO "GET / HT");
    expect_response(in_head, 200, HELLO);
    int in_body = client_connect();
    client_send(in_body, "GET /delay?ms=20" AWAITING_BODY);
    expect_head(in_body, 100);

    server_signal(signal_number);
    expect_end(idle);
    for (int fd; (fd = client_try_connect()) != -ECONNREFUSED; usleep(1000))
        if (fd >= 0)
            close(fd);

    client_send(in_head, "TP/1.1\r\nHost: test\r\n\r\n");
    CHECK_CONTAINS(expect_response(in_head, 200, HELLO), "\r\nConnection: close\r\n");
    expect_end(in_head);
    client_send(in_body, "body");
    CHECK_CONTAINS(expect_response(in_body, 200, "Waited 20 ms\n"), "\r\nConnection: close\r\n");
    expect_end(in_body);
    CHECK_EQ(server_wait(), 0);
}

TEST(sigterm_finishes_requests_in_flight)
{
    stop_gracefully(SIGTERM);
}

TEST_ONCE(sigint_finishes_requests_in_flight)
{
    stop_gracefully(SIGINT);
}

TEST_ONCE(a_second_signal_stops_at_once)
{
    server_start(NO_IDLE_TIMEOUT, 0);
    int idle = client_connect();
    greet(idle);
    int busy = client_connect();
    client_send(busy, "GET /delay?ms=60000" AWAITING_BODY);
    expect_head(busy, 100);
    client_send(busy, "body");
    server_signal(SIGTERM);
    expect_end(idle);
    server_signal(SIGTERM);
    int status = server_wait();
    CHECK(WIFSIGNALED(status) && WTERMSIG(status) == SIGTERM);
    close(busy);
}
