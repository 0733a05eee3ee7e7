/* The buffers between OpenSSL and the socket. */
#include "connection.h"

#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

enum {
    LARGE_INPUT_SIZE = 32 * 1024,
    /* A peer can make a reader write, by asking to renegotiate, and never read the answers. */
    UNSENT_OUTPUT_MAX = 256 * 1024
};

static size_t left_in(const Bytes *bytes)
{
    return bytes->end - bytes->start;
}

static void discard(Bytes *bytes)
{
    free(bytes->data);
    *bytes = (Bytes){0};
}

/* OpenSSL's side: a BIO. */

static int give_input(BIO *bio, char *buffer, size_t size, size_t *count)
{
    goro_tls *tls = BIO_get_data(bio);
    Bytes *input = &tls->input;
    BIO_clear_retry_flags(bio);
    *count = size < left_in(input) ? size : left_in(input);
    memcpy(buffer, input->data + input->start, *count);
    input->start += *count;
    if (*count == 0 && !tls->input_ended)
        BIO_set_retry_read(bio);
    return *count > 0;
}

static bool append(Bytes *bytes, const char *more, size_t size)
{
    if (size > bytes->capacity - bytes->end) {
        size_t capacity = 2 * bytes->capacity + size;
        char *data = realloc(bytes->data, capacity);
        if (!data)
            return false;
        bytes->data = data;
        bytes->capacity = capacity;
    }
    memcpy(bytes->data + bytes->end, more, size);
    bytes->end += size;
    return true;
}

/* It never fails, which would end reading too. The next flush reports what went wrong. */
static int take_output(BIO *bio, const char *buffer, size_t size, size_t *count)
{
    goro_tls *tls = BIO_get_data(bio);
    if (size > 0 && !tls->send_failure.error && !append(&tls->output, buffer, size))
        goro_tls_wire_break(tls, (Failure){-ENOMEM, NULL});
    *count = size;
    return 1;
}

static long control(BIO *bio, int command, long number, void *pointer)
{
    (void)number, (void)pointer;
    const goro_tls *tls = BIO_get_data(bio);
    if (command == BIO_CTRL_EOF)
        return tls->input_ended && left_in(&tls->input) == 0;
    return command == BIO_CTRL_FLUSH;
}

static BIO_METHOD *shared_method(void)
{
    static goro_mutex mutex;
    static BIO_METHOD *method; /* guarded by mutex */
    goro_mutex_lock(&mutex);
    if (!method && (method = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "goro"))) {
        BIO_meth_set_read_ex(method, give_input);
        BIO_meth_set_write_ex(method, take_output);
        BIO_meth_set_ctrl(method, control);
    }
    BIO_METHOD *result = method;
    goro_mutex_unlock(&mutex);
    return result;
}

static void use_small_input(goro_tls *tls)
{
    if (tls->input.data != tls->small_input)
        free(tls->input.data);
    tls->input = (Bytes){.data = tls->small_input, .capacity = sizeof tls->small_input};
}

BIO *goro_tls_wire_open(goro_tls *tls)
{
    use_small_input(tls);
    BIO_METHOD *method = shared_method();
    BIO *bio = method ? BIO_new(method) : NULL;
    if (bio) {
        BIO_set_data(bio, tls);
        BIO_set_init(bio, 1);
    }
    return bio;
}

void goro_tls_wire_free(goro_tls *tls)
{
    use_small_input(tls);
    discard(&tls->output);
    discard(&tls->batch);
}

/* The socket's side. */

int goro_tls_wire_wait(goro_tls *tls)
{
    int error = goro_cond_wait(&tls->changed, &tls->mutex);
    return tls->closing ? -EBADF : error;
}

/* A read that filled its buffer has probably left more behind, so the next gets a large one. */
static void prepare_input(goro_tls *tls)
{
    Bytes *input = &tls->input;
    char *large = NULL;
    if (input->end < input->capacity)
        use_small_input(tls);
    else if (input->data == tls->small_input && (large = malloc(LARGE_INPUT_SIZE)))
        *input = (Bytes){.data = large, .capacity = LARGE_INPUT_SIZE};
    input->start = input->end = 0;
}

int goro_tls_wire_receive(goro_tls *tls)
{
    if (tls->receiving)
        return goro_tls_wire_wait(tls);
    prepare_input(tls);
    Bytes room = tls->input;
    tls->receiving = true;
    goro_mutex_unlock(&tls->mutex);
    ssize_t count = goro_read(tls->fd, room.data, room.capacity);
    goro_mutex_lock(&tls->mutex);
    tls->receiving = false;
    goro_cond_broadcast(&tls->changed);

    if (tls->closing)
        return -EBADF;
    if (count < 0)
        return (int)count;
    tls->input.end = (size_t)count;
    tls->input_ended = count == 0;
    tls->heard_since_handshake |= SSL_is_init_finished(tls->ssl);
    return 0;
}

static bool has_output(const goro_tls *tls)
{
    return !tls->send_failure.error && left_in(&tls->batch) + left_in(&tls->output) > 0;
}

/* A reader that waited to send a writer's records would not read, and the peer may take no more
 * until it does. So it leaves the output to whoever is sending or writing. */
bool goro_tls_wire_must_send(const goro_tls *tls, bool is_writer)
{
    bool another_will = tls->sending || (tls->writing && !is_writer);
    return has_output(tls) && (!another_will || left_in(&tls->output) > UNSENT_OUTPUT_MAX);
}

void goro_tls_wire_break(goro_tls *tls, Failure why)
{
    if (!tls->send_failure.error)
        tls->send_failure = why;
    discard(&tls->output);
}

static Bytes next_batch(goro_tls *tls)
{
    if (left_in(&tls->batch) == 0) {
        tls->batch = tls->output;
        tls->output = (Bytes){0};
    }
    return tls->batch;
}

static void count_sent(goro_tls *tls, size_t count)
{
    tls->batch.start += count;
    if (left_in(&tls->batch) == 0)
        discard(&tls->batch);
}

static int send_batch(goro_tls *tls)
{
    Bytes batch = next_batch(tls);
    tls->sending = true;
    goro_mutex_unlock(&tls->mutex);
    ssize_t count = goro_write(tls->fd, batch.data + batch.start, left_in(&batch));
    goro_mutex_lock(&tls->mutex);
    tls->sending = false;
    goro_cond_broadcast(&tls->changed);

    if (count >= 0)
        count_sent(tls, (size_t)count);
    else if (count != goro_cancelled())
        goro_tls_wire_break(tls, (Failure){(int)count, NULL});
    return count < 0 ? (int)count : 0;
}

int goro_tls_wire_send(goro_tls *tls)
{
    return tls->sending ? goro_tls_wire_wait(tls) : send_batch(tls);
}

int goro_tls_wire_flush(goro_tls *tls)
{
    int error = 0;
    while (error == 0 && has_output(tls))
        error = goro_tls_wire_send(tls);
    return error ? error : tls->send_failure.error;
}

bool goro_tls_wire_try_flush(goro_tls *tls)
{
    while (has_output(tls) && !tls->sending) {
        Bytes batch = next_batch(tls);
        ssize_t count =
            send(tls->fd, batch.data + batch.start, left_in(&batch), MSG_DONTWAIT | MSG_NOSIGNAL);
        if (count <= 0)
            break;
        count_sent(tls, (size_t)count);
    }
    return !has_output(tls) && !tls->send_failure.error;
}
