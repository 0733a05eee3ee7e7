/* A descriptor that is closed behind goro's back does the next user of its number no harm. */
#include "support.h"

/* One of goro's connections that has been waited for, and whose next read goro would skip. */
static Pair used_connection(void)
{
    Pair pair = connect_pair("tcp");
    Task reader = {.call = read_byte, .fd = pair.near};
    task_start(&reader);
    await_watched(pair.near);
    send_text(pair.far, "ab");
    CHECK_EQ(task_join(&reader), 1);
    CHECK_EQ(goro_read(pair.near, (char[8]){0}, 8), 1);
    send_text(pair.near, "c");
    return pair;
}

/* Puts one end of a new pipe or socket pair at `number`, and returns the other. */
static int replace(int number, bool with_socket)
{
    int ends[2];
    CHECK_EQ(with_socket ? socketpair(AF_UNIX, SOCK_STREAM, 0, ends) : pipe(ends), 0);
    CHECK_EQ(dup2(ends[0], number), number);
    CHECK_EQ(close(ends[0]), 0);
    return ends[1];
}

static void wait_on_the_next_file(void)
{
    for (int variant = 0; variant < 4; variant++) {
        Pair pair = used_connection();
        int far = replace(pair.near, variant & 1);
        Task task = {.call = variant & 2 ? wait_readable : read_byte, .fd = pair.near};
        task_start(&task);
        let_others_run();
        send_text(far, "x");
        CHECK_EQ(task_join(&task), 1);
        close(far);
        close_pair(pair);
    }
}

TEST(its_reader_is_woken)
{
    both_ways(wait_on_the_next_file);
}

static int read_a_regular_file(UNUSED void *unused)
{
    Pair pair = used_connection();
    int file = new_file();
    CHECK_EQ(pwrite(file, "text", 4, 0), 4);
    CHECK_EQ(dup2(file, pair.near), pair.near);
    expect_text(pair.near, "text");
    return 0;
}

TEST(a_regular_file_is_read)
{
    IN_GOROUTINE(read_a_regular_file);
}

TEST(its_writer_does_not_get_the_old_error)
{
    Pair pair = connect_pair("tcp");
    Task writer = {.call = write_flood, .fd = pair.near};
    task_start(&writer);
    await_watched(pair.near);
    reset_connection(pair.far);
    CHECK_OP(task_join(&writer), <, FLOOD_SIZE);
    int far = replace(pair.near, true);
    send_text(pair.near, "x");
    expect_text(far, "x");
}

static void queue_behind_an_old_reader(void)
{
    Pair pair = connect_pair("tcp");
    Task old = {.call = read_byte, .fd = pair.near};
    task_start(&old);
    await_watched(pair.near);
    int far = replace(pair.near, false);
    send_text(far, "x");
    expect_text(pair.near, "x");
    CHECK_EQ(task_join(&old), -EBADF);
    close(far);
    close_pair(pair);
}

TEST(its_reader_does_not_queue_behind_the_old_one)
{
    both_ways(queue_behind_an_old_reader);
}

TEST(the_old_reader_does_not_take_its_bytes)
{
    Pair pair = connect_pair("tcp");
    Task old = {.call = read_byte, .fd = pair.near};
    task_start(&old);
    await_watched(pair.near);
    CHECK_OP(dup(pair.near), >=, 0); /* the old file goes on sending events */
    int far = replace(pair.near, false);
    send_text(far, "x");
    send_text(pair.far, "y");
    CHECK_EQ(task_join(&old), -EBADF);
    expect_text(pair.near, "x");
}

TEST(a_listener_gives_connections_of_its_own_kind)
{
    Listener old = listen_on("tcp", "127.0.0.1:0");
    Listener next = listen_on("unixpacket", unique_name());
    CHECK_EQ(dup2(next.fd, old.fd), old.fd);
    int client = goro_dial("unixpacket", next.address);
    int served = goro_accept(old.fd);
    /* On TCP, a short read and then a write would mean that there is nothing more to read. */
    for (int i = 0; i < 3; i++)
        send_text(client, "x");
    for (int i = 0; i < 3; i++) {
        CHECK_EQ(goro_read(served, (char[8]){0}, 8), 1);
        send_text(served, "y");
    }
}

TEST(an_adopted_pipe_is_noticed_too)
{
    int ends[2];
    CHECK(pipe(ends) == 0 && goro_adopt(ends[0]) == 0);
    for (int far = ends[1], round = 0; round < 2; round++, far = replace(ends[0], false)) {
        Task reader = {.call = read_byte, .fd = ends[0]};
        task_start(&reader);
        await_watched(ends[0]);
        send_text(far, "x");
        CHECK_EQ(task_join(&reader), 1);
    }
}
