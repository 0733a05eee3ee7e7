/* The steps of a copy between two descriptors.
 *
 * A copy is many system calls, and while it waits on one descriptor goro_close may close the other.
 * So it remembers which files the numbers meant, and gives -EBADF once either means another. */
#pragma once

#include "base/compiler.h"

#include <sys/types.h>

enum {
    RELAY_BUFFER_SIZE = 64 * 1024 /* holds any UDP datagram */
};

/* A descriptor, as it was when the copy began. */
typedef struct End {
    int fd;
    uint32_t generation;
} End;

/* All of these are called outside the runtime, and obey the scope. Those with `done` write all that
 * they are given, add the count to *done, and return 0 or a negative errno. */

int relay_open(End *end, int fd);

/* As goro_read. */
ssize_t relay_read(End from, char *buffer, size_t size);

int relay_write(End to, const char *bytes, size_t size, size_t *done);

/* These stop at the end of the file. */
int relay_send_file(End to, End file, int64_t offset, size_t size, size_t *done);
int relay_send_file_by_buffer(End to, End file, int64_t offset, size_t size, size_t *done);

/* Moves what has already come into an empty pipe. Returns the count, or 0 if there is none. */
ssize_t relay_fill_pipe(int pipe, End from, size_t size);
int relay_empty_pipe(End to, int pipe, size_t size, size_t *done);

/* The kernel will not copy between some pairs, such as to a descriptor with O_APPEND. */
bool relay_is_refusal(ssize_t result);
