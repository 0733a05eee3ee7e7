/* Datagrams in batches, by recvmmsg and sendmmsg. */
#include "core/sanitizer/sanitizer.h"
#include "io/address.h"
#include "io/attempt.h"
#include "os/bulk.h"
#include "os/socket.h"
#include "sched/api/spawn.h"

#include <goro/message.h>
#include <goro/scope.h>

#include <limits.h>

enum {
    BATCH_MAX = 32 /* 2.5 KiB of stack */
};

/* The kernel's form of some datagrams. */
typedef struct Batch {
    struct mmsghdr messages[BATCH_MAX];
    struct iovec parts[BATCH_MAX];
    int count;
} Batch;

static void describe(Batch *batch, const goro_datagram *datagrams, int count, Direction direction)
{
    batch->count = count < BATCH_MAX ? count : BATCH_MAX;
    for (int i = 0; i < batch->count; i++) {
        const goro_address *address = &datagrams[i].address;
        socklen_t size = direction == READING ? sizeof address->storage : address->size;
        batch->parts[i] = (struct iovec){datagrams[i].data, datagrams[i].size};
        batch->messages[i] =
            (struct mmsghdr){.msg_hdr = {.msg_name = size ? (void *)address->storage : NULL,
                                         .msg_namelen = size,
                                         .msg_iov = &batch->parts[i],
                                         .msg_iovlen = 1}};
    }
}

static int begin_batch(Access *access, int fd, Direction direction)
{
    int error = access_begin(access, fd, direction);
    if (error == 0 && access->kind != DESCRIPTOR_MESSAGES &&
        os_socket_get(fd, SOL_SOCKET, SO_TYPE) == SOCK_STREAM)
        return -EPROTOTYPE;
    return error;
}

int goro_recv_batch(int fd, goro_datagram *datagrams, int n)
{
    if (n <= 0 || !datagrams)
        return n == 0 ? goro_cancelled() : -EINVAL;
    Batch batch;
    describe(&batch, datagrams, n, READING);

    Access access;
    int result = begin_batch(&access, fd, READING);
    while (result == 0 &&
           attempt_can_be_repeated(result = os_messages_receive(fd, batch.messages, batch.count)))
        result = attempt_await_next(&access, result);
    access_end(&access);

    if (is_sanitized() && result > 0)
        sanitizer_received(fd);
    for (int i = 0; i < result; i++) {
        const struct mmsghdr *message = &batch.messages[i];
        datagrams[i].received = message->msg_len;
        datagrams[i].truncated = message->msg_hdr.msg_flags & MSG_TRUNC;
        datagrams[i].address.size = message->msg_hdr.msg_namelen;
        if (is_sanitized())
            sanitizer_write(datagrams[i].data, message->msg_len, CALLER_PC());
    }
    return result;
}

static bool goes_to_path(const goro_datagram *datagram)
{
    return datagram->address.size && address_family(&datagram->address) == AF_UNIX;
}

int goro_send_batch(int fd, const goro_datagram *datagrams, int n)
{
    if (n <= 0 || !datagrams)
        return n == 0 ? goro_cancelled() : -EINVAL;
    for (int i = 0; i < n; i++) {
        if (datagrams[i].size > SSIZE_MAX || !address_is_valid(&datagrams[i].address))
            return -EINVAL;
        if (is_sanitized())
            sanitizer_read(datagrams[i].data, datagrams[i].size, CALLER_PC());
    }
    if (is_sanitized())
        sanitizer_sending(fd);
    int done = 0;

    Access access;
    int error = begin_batch(&access, fd, WRITING);
    while (error == 0) {
        Batch batch;
        describe(&batch, datagrams + done, n - done, WRITING);
        int result = os_messages_send(fd, batch.messages, batch.count);
        if (result > 0 && (done += result) == n)
            break;
        if (result == -EAGAIN && goes_to_path(&datagrams[done]))
            error = access_pause(&access, FULL_RECEIVER_PAUSE);
        else
            error = attempt_after_write(&access, result, 0);
    }
    access_end(&access);
    return done > 0 ? done : error;
}
