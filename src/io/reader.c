/* The buffered reader. It never enters the runtime itself. */
#include <goro/reader.h>
#include <goro/scope.h>

#include <limits.h>
#include <string.h>

/* Kept in the reader's reserved space. buffer[start..end) has been read but not taken. */
typedef struct __attribute__((may_alias)) ReaderState {
    size_t start;
    size_t end;
    char hidden; /* the byte at `start`, while the last line's NUL stands there */
    bool hides;
} ReaderState;

_Static_assert(sizeof(ReaderState) <= sizeof(((goro_reader *)0)->reserved), "it must fit");

static ReaderState *state_of(goro_reader *reader)
{
    return (ReaderState *)reader->reserved;
}

size_t goro_reader_buffered(const goro_reader *reader)
{
    const ReaderState *state = (const ReaderState *)reader->reserved;
    return state->end - state->start;
}

static char *front(goro_reader *reader)
{
    return reader->buffer + state_of(reader)->start;
}

static int begin_call(goro_reader *reader)
{
    ReaderState *state = state_of(reader);
    if (!reader->buffer || reader->size == 0 || reader->size > SSIZE_MAX ||
        state->end > reader->size)
        return -EINVAL;
    if (state->hides)
        *front(reader) = state->hidden;
    state->hides = false;
    return goro_cancelled();
}

static ssize_t read_source(const goro_reader *reader, void *buffer, size_t size)
{
    return reader->read ? reader->read(reader->source, buffer, size)
                        : goro_read(reader->fd, buffer, size);
}

static void move_to_start(goro_reader *reader)
{
    ReaderState *state = state_of(reader);
    if (state->start > 0)
        memmove(reader->buffer, front(reader), goro_reader_buffered(reader));
    state->end -= state->start;
    state->start = 0;
}

/* Reads once into a buffer that is not full, and returns as goro_read. */
static ssize_t fill(goro_reader *reader)
{
    ReaderState *state = state_of(reader);
    move_to_start(reader);
    ssize_t count = read_source(reader, reader->buffer + state->end, reader->size - state->end);
    if (count > 0)
        state->end += (size_t)count;
    return count;
}

static ssize_t take(goro_reader *reader, void *buffer, size_t size)
{
    if (size > 0)
        memcpy(buffer, front(reader), size);
    state_of(reader)->start += size;
    return (ssize_t)size;
}

/* Reads until the buffer holds the delimiter or the file ends, and returns the length up to there.
 */
static ssize_t measure_line(goro_reader *reader, char delimiter)
{
    for (size_t searched = 0;;) {
        size_t buffered = goro_reader_buffered(reader);
        const char *found = memchr(front(reader) + searched, delimiter, buffered - searched);
        if (found)
            return found + 1 - front(reader);
        if (buffered == reader->size)
            return -EMSGSIZE;
        searched = buffered;
        ssize_t count = fill(reader);
        if (count <= 0)
            return count < 0 ? count : (ssize_t)buffered;
    }
}

ssize_t goro_reader_until(goro_reader *reader, char delimiter, char **text)
{
    ssize_t result = begin_call(reader);
    if (result < 0 || (result = measure_line(reader, delimiter)) < 0)
        return result;
    size_t length = (size_t)result;
    if (length == reader->size)
        return -EMSGSIZE;
    ReaderState *state = state_of(reader);
    if (state->start + length == reader->size)
        move_to_start(reader);

    *text = front(reader);
    state->start += length;
    state->hides = state->start < state->end;
    if (state->hides)
        state->hidden = *front(reader);
    *front(reader) = '\0';
    return result;
}

ssize_t goro_reader_line(goro_reader *reader, char **text)
{
    return goro_reader_until(reader, '\n', text);
}

int goro_reader_skip(goro_reader *reader, char delimiter)
{
    ReaderState *state = state_of(reader);
    ssize_t result = begin_call(reader);
    while (result == 0) {
        const char *found = memchr(front(reader), delimiter, goro_reader_buffered(reader));
        state->start = found ? (size_t)(found + 1 - reader->buffer) : state->end;
        if (found || (result = fill(reader)) <= 0)
            break;
        result = 0;
    }
    return (int)result;
}

ssize_t goro_reader_exact(goro_reader *reader, void *buf, size_t n)
{
    int error = begin_call(reader);
    if (error)
        return error;
    if (n > reader->size)
        return -EMSGSIZE;
    while (goro_reader_buffered(reader) < n) {
        ssize_t count = fill(reader);
        if (count <= 0)
            return count == 0 && goro_reader_buffered(reader) > 0 ? -EPIPE : count;
    }
    return take(reader, buf, n);
}

ssize_t goro_reader_read(goro_reader *reader, void *buf, size_t n)
{
    int error = begin_call(reader);
    if (error || n == 0)
        return error;
    if (goro_reader_buffered(reader) == 0) {
        if (n >= reader->size)
            return read_source(reader, buf, n);
        ssize_t count = fill(reader);
        if (count <= 0)
            return count;
    }
    size_t buffered = goro_reader_buffered(reader);
    return take(reader, buf, n < buffered ? n : buffered);
}
