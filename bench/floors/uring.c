/* io_uring at its cheapest: one issuer, deferred task work, registered files, receives that poll
 * first, and no completion for a send that succeeds. */
#include "exchange.h"

#include <liburing.h>

static struct io_uring ring;

void prepare(struct end *ends, int count)
{
    if (io_uring_queue_init(4 * MOST_ENDS, &ring,
                            IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN) != 0)
        unavailable("io_uring is refused here, or older than Linux 6.1");
    int files[MOST_ENDS];
    for (int i = 0; i < count; i++)
        files[i] = ends[i].fd;
    CHECK(io_uring_register_files(&ring, files, (unsigned)count) == 0);
}

static struct io_uring_sqe *next_entry(void)
{
    struct io_uring_sqe *entry = io_uring_get_sqe(&ring);
    CHECK(entry != NULL);
    return entry;
}

static void queue_send(struct end *ends, int index)
{
    struct io_uring_sqe *entry = next_entry();
    io_uring_prep_send(entry, index, ends[index].sent, MESSAGE_SIZE, MSG_NOSIGNAL);
    io_uring_sqe_set_flags(entry, IOSQE_FIXED_FILE | IOSQE_CQE_SKIP_SUCCESS);
}

static void queue_receive(struct end *ends, int index)
{
    struct io_uring_sqe *entry = next_entry();
    io_uring_prep_recv(entry, index, ends[index].received, MESSAGE_SIZE, 0);
    io_uring_sqe_set_flags(entry, IOSQE_FIXED_FILE);
    io_uring_sqe_set_data64(entry, (unsigned)index);
    entry->ioprio |= IORING_RECVSEND_POLL_FIRST;
}

void exchange(struct end *ends, int count)
{
    for (int i = 0; i < count; i++) {
        if (ends[i].is_client)
            queue_send(ends, i);
        queue_receive(ends, i);
    }
    for (int clients = count / 2; clients > 0;) {
        int submitted = io_uring_submit_and_wait(&ring, 1);
        CHECK(submitted >= 0 || submitted == -EINTR);
        struct io_uring_cqe *done[MOST_ENDS];
        unsigned ready = io_uring_peek_batch_cqe(&ring, done, MOST_ENDS);
        for (unsigned i = 0; i < ready; i++) {
            CHECK(done[i]->res == MESSAGE_SIZE);
            int index = (int)io_uring_cqe_get_data64(done[i]);
            if (answer(&ends[index])) {
                queue_send(ends, index);
                queue_receive(ends, index);
            } else {
                clients--;
            }
        }
        io_uring_cq_advance(&ring, ready);
    }
}
