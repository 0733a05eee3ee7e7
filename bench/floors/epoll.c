/* Edge-triggered epoll: a receive and a send for each message, and none that fails. */
#include "exchange.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/socket.h>

static int poller;

void prepare(struct end *ends, int count)
{
    poller = epoll_create1(EPOLL_CLOEXEC);
    CHECK(poller >= 0);
    for (int i = 0; i < count; i++) {
        struct epoll_event event = {EPOLLIN | EPOLLET, {.ptr = &ends[i]}};
        CHECK(epoll_ctl(poller, EPOLL_CTL_ADD, ends[i].fd, &event) == 0);
    }
}

static void send_message(const struct end *end)
{
    CHECK(send(end->fd, end->sent, MESSAGE_SIZE, MSG_NOSIGNAL) == MESSAGE_SIZE);
}

void exchange(struct end *ends, int count)
{
    for (int i = 0; i < count; i++)
        if (ends[i].is_client)
            send_message(&ends[i]);
    for (int clients = count / 2; clients > 0;) {
        struct epoll_event events[MOST_ENDS];
        int ready = epoll_wait(poller, events, MOST_ENDS, -1);
        CHECK(ready > 0 || errno == EINTR);
        for (int i = 0; i < ready; i++) {
            struct end *end = events[i].data.ptr;
            CHECK(recv(end->fd, end->received, MESSAGE_SIZE, 0) == MESSAGE_SIZE);
            if (answer(end))
                send_message(end);
            else
                clients--;
        }
    }
}
