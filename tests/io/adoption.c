/* Adopting and releasing descriptors, socket activation, and options for new sockets. */
#include "support.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/eventfd.h>

static int option_of(int fd, int level, int option)
{
    int value = -1;
    CHECK_EQ(getsockopt(fd, level, option, &value, &(socklen_t){sizeof value}), 0);
    return value;
}

static void adopt_under_a_waiter(void)
{
    for (int with_socket = 0; with_socket <= 1; with_socket++) {
        int ends[2];
        CHECK_EQ(with_socket ? socketpair(AF_UNIX, SOCK_STREAM, 0, ends) : pipe(ends), 0);
        Task reader = {.call = read_byte, .fd = ends[0]};
        task_start(&reader);
        await_watched(ends[0]);
        CHECK(goro_adopt(ends[0]) == 0 && goro_adopt(ends[0]) == 0 && goro_adopt(ends[1]) == 0);
        CHECK(fcntl(ends[0], F_GETFL) & O_NONBLOCK);
        CHECK_EQ(fcntl(ends[0], F_GETFD), 0);
        send_text(ends[1], "x");
        CHECK_EQ(task_join(&reader), 1);

        Task writer = {.call = write_flood, .fd = ends[1], .byte = 'a'};
        task_start(&writer);
        expect_run(ends[0], 'a', FLOOD_SIZE);
        CHECK_EQ(task_join(&writer), FLOOD_SIZE);
        CHECK_EQ(goro_close(ends[0]), 0);
        CHECK_EQ(goro_write(ends[1], "x", 1), -EPIPE);
        CHECK_EQ(goro_close(ends[1]), 0);
    }
}

TEST(pipes_and_sockets_are_adopted_even_under_a_waiter)
{
    both_ways(adopt_under_a_waiter);
}

static long read_count(Task *task)
{
    uint64_t count = 0;
    CHECK_EQ(goro_read(task->fd, &count, sizeof count), sizeof count);
    return (long)count;
}

TEST(an_eventfd_is_adopted)
{
    int event = eventfd(0, 0);
    CHECK_EQ(goro_adopt(event), 0);
    for (uint64_t count = 1; count < 4; count++) {
        Task reader = {.call = read_count, .fd = event};
        task_start(&reader);
        let_others_run();
        CHECK_EQ(goro_write(event, &count, sizeof count), sizeof count);
        CHECK_EQ(task_join(&reader), count);
    }
}

TEST_ONCE(what_cannot_be_polled_is_refused_and_left_as_it_was)
{
    int refused[] = {new_file(), open("/dev/null", O_RDONLY)};
    for (size_t i = 0; i < COUNT_OF(refused); i++) {
        CHECK_EQ(goro_adopt(refused[i]), -EPERM);
        CHECK(!(fcntl(refused[i], F_GETFL) & O_NONBLOCK));
        CHECK_EQ(goro_release(refused[i]), 0);
        CHECK_EQ(close(refused[i]), 0);
        CHECK(goro_adopt(refused[i]) == -EBADF && goro_release(refused[i]) == -EBADF);
    }
    CHECK(goro_adopt(-1) == -EBADF && goro_release(-1) == -EBADF);
}

static void hand_a_listener_on(void)
{
    char folder[] = "/tmp/goro-test-XXXXXX", path[64];
    CHECK(mkdtemp(folder));
    snprintf(path, sizeof path, "%s/socket", folder);
    Listener listener = listen_on("unix", path);
    Task acceptor = {.call = accept_one, .fd = listener.fd};
    task_start(&acceptor);
    await_watched(listener.fd);

    int successor = dup(listener.fd);
    CHECK_EQ(goro_release(listener.fd), 0);
    CHECK_EQ(task_join(&acceptor), -EBADF);
    Pair pair = {.near = goro_dial("unix", path)}; /* while nobody accepts */
    CHECK_EQ(goro_close(listener.fd), 0);
    CHECK_EQ(goro_adopt(successor), 0);
    pair.far = goro_accept(successor);
    send_text(pair.near, "x");
    expect_text(pair.far, "x");
    close_pair(pair);
    CHECK_EQ(goro_close(successor), 0);
    CHECK(unlink(path) == 0 && rmdir(folder) == 0);
}

TEST(a_released_listener_keeps_its_file_and_its_clients)
{
    both_ways(hand_a_listener_on);
}

static void pass_sockets(int count, int pid, const char *names)
{
    for (int fd = 3; fd < 3 + count; fd++) {
        close(fd);
        struct sockaddr_in address = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
        CHECK_EQ(socket(AF_INET, SOCK_STREAM, 0), fd);
        CHECK(bind(fd, (struct sockaddr *)&address, sizeof address) == 0 && listen(fd, 8) == 0);
    }
    char text[16];
    snprintf(text, sizeof text, "%d", count);
    setenv("LISTEN_FDS", text, 1);
    snprintf(text, sizeof text, "%d", pid);
    setenv("LISTEN_PID", text, 1);
    setenv("LISTEN_FDNAMES", names, 1);
}

TEST(activated_sockets_are_found_by_name_once_each)
{
    pass_sockets(4, getpid(), "https:http:http");
    CHECK_EQ(goro_listen_inherited("htt"), -ENOENT);
    CHECK_EQ(goro_listen_inherited("http"), 4);
    CHECK_EQ(goro_listen_inherited("http"), 5);
    CHECK_EQ(goro_listen_inherited("http"), -ENOENT);
    CHECK_EQ(goro_listen_inherited(NULL), 3);
    CHECK_EQ(goro_listen_inherited(NULL), 6);
    CHECK_EQ(goro_listen_inherited(NULL), -ENOENT);

    CHECK_EQ(fcntl(4, F_GETFD), FD_CLOEXEC);
    char address[GORO_ADDRESS_MAX];
    CHECK_OP(goro_local_address(4, address, sizeof address), >, 0);
    CHECK_OP(goro_dial("tcp", address), >=, 0);
    CHECK_EQ(option_of(goro_accept(4), IPPROTO_TCP, TCP_NODELAY), 1);
}

TEST_ONCE(sockets_that_were_meant_for_another_process_are_left)
{
    pass_sockets(1, getppid(), "http");
    CHECK_EQ(goro_listen_inherited(NULL), -ENOENT);
    pass_sockets(1, getpid(), "http");
    setenv("LISTEN_FDS", "1x", 1);
    CHECK_EQ(goro_listen_inherited(NULL), -ENOENT);
}

TEST_ONCE(listeners_share_a_port_if_both_ask)
{
    goro_socket_options sharing = {.flags = GORO_REUSE_PORT, .backlog = 16};
    char address[GORO_ADDRESS_MAX];
    int first = goro_listen_with("tcp", "127.0.0.1:0", &sharing);
    CHECK_OP(goro_local_address(first, address, sizeof address), >, 0);
    CHECK_EQ(goro_listen("tcp", address), -EADDRINUSE);
    CHECK_OP(goro_listen_with("tcp", address, &sharing), >=, 0);
}

TEST(a_dial_comes_from_its_source)
{
    Listener listener = listen_on("tcp", "127.0.0.1:0");
    goro_socket_options options = {.source = "127.0.0.7:0"};
    CHECK_OP(goro_dial_with("tcp", listener.address, &options), >=, 0);
    char peer[GORO_ADDRESS_MAX];
    CHECK_OP(goro_peer_address(goro_accept(listener.fd), peer, sizeof peer), >, 0);
    CHECK_CONTAINS(peer, "127.0.0.7:");
    options.source = "[::1]:0";
    CHECK_EQ(goro_dial_with("tcp", listener.address, &options), -EAFNOSUPPORT);
    options.source = listener.address;
    CHECK_EQ(goro_dial_with("tcp", listener.address, &options), -EADDRINUSE);
}

TEST_ONCE(a_unix_source_gets_answers_and_loses_its_file_at_close)
{
    char folder[] = "/tmp/goro-test-XXXXXX", path[64];
    CHECK(mkdtemp(folder));
    snprintf(path, sizeof path, "%s/client", folder);
    Listener server = listen_on("unixgram", unique_name());
    int client = goro_dial_with("unixgram", server.address, &(goro_socket_options){.source = path});
    send_text(client, "?");
    goro_address from;
    CHECK_EQ(goro_recv_from(server.fd, &(char){0}, 1, &from), 1);
    CHECK_EQ(goro_send_to(server.fd, "!", 1, &from), 1);
    expect_text(client, "!");
    CHECK(goro_close(client) == 0 && rmdir(folder) == 0);
}

/* Undoes one of goro's options, on a socket with no port yet, and returns *result. */
static int allow_delay(int fd, void *result)
{
    struct sockaddr_in local = {0};
    CHECK_EQ(getsockname(fd, (struct sockaddr *)&local, &(socklen_t){sizeof local}), 0);
    CHECK_EQ(local.sin_port, 0);
    CHECK_EQ(setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){0}, sizeof(int)), 0);
    return *(int *)result;
}

TEST_ONCE(prepare_runs_before_bind_and_connect_and_can_fail_them)
{
    int result = 0;
    goro_socket_options options = {.prepare = allow_delay, .arg = &result};
    char address[GORO_ADDRESS_MAX];
    int listener = goro_listen_with("tcp", "127.0.0.1:0", &options);
    CHECK_OP(goro_local_address(listener, address, sizeof address), >, 0);
    CHECK_EQ(option_of(goro_dial_with("tcp", address, &options), IPPROTO_TCP, TCP_NODELAY), 0);
    CHECK_EQ(option_of(goro_accept(listener), IPPROTO_TCP, TCP_NODELAY), 0);

    int before = descriptor_count();
    result = -EACCES;
    CHECK_EQ(goro_listen_with("tcp", "127.0.0.1:0", &options), -EACCES);
    CHECK_EQ(goro_dial_with("tcp", address, &options), -EACCES);
    CHECK_EQ(descriptor_count(), before);
}

TEST_ONCE(options_that_make_no_sense_are_refused)
{
    Listener listener = listen_on("tcp", "127.0.0.1:0");
    goro_socket_options bad[] = {
        {.flags = 2}, {.reserved = {[3] = 1}}, {.backlog = -1}, {.source = "no port"}};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        CHECK_EQ(goro_listen_with("tcp", "127.0.0.1:0", &bad[i]), -EINVAL);
        CHECK_EQ(goro_dial_with("tcp", listener.address, &bad[i]), -EINVAL);
    }
}

/* What the kernel does by chance when nobody listens, a source does on purpose. */
TEST_ONCE(a_socket_that_connects_to_itself_is_refused)
{
    Listener vacated = listen_on("tcp", "127.0.0.1:0");
    CHECK_EQ(goro_close(vacated.fd), 0);
    char target[GORO_ADDRESS_MAX];
    snprintf(target, sizeof target, "0.0.0.0%s", strchr(vacated.address, ':'));
    goro_socket_options options = {.source = vacated.address};
    CHECK_EQ(goro_dial_with("tcp", target, &options), -ECONNREFUSED);
}
