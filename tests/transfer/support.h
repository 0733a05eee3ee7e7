/* What these tests share, besides that of tests/io: bytes whose order shows. */
#pragma once

#include "../io/support.h"

#include <goro/message.h>
#include <goro/poll.h>
#include <goro/reader.h>
#include <goro/stream.h>

/* FLOOD_SIZE bytes. */
extern char pattern[];

/* A file in memory that holds the pattern, positioned at its start. */
int new_pattern_file(void);

/* Reads `size` bytes, which must be the pattern's from `offset` on. */
void expect_pattern(int fd, size_t offset, size_t size);

/* For a Task. */
long read_pattern(Task *task);
long write_pattern(Task *task); /* and closes the descriptor */

/* Each way to connect two descriptors, from `near` to `far`. */
typedef enum Link {
    LINK_TCP,
    LINK_UNIX,
    LINK_BLOCKING_SOCKET,
    LINK_BLOCKING_PIPE,
    LINK_COUNT
} Link;

Pair open_link(Link link);
