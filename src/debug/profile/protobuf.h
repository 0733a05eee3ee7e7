/* The two kinds of protocol buffer field that a profile needs: integers and strings of bytes. */
#pragma once

#include "base/compiler.h"

/* Encoded fields, on the heap. Zeroed is empty. Used outside the runtime; it may change errno. */
typedef struct Protobuf {
    char *bytes;
    size_t size;
    size_t capacity;
    bool failed; /* memory ran out, and bytes are missing */
} Protobuf;

void protobuf_add_integer(Protobuf *message, unsigned field, uint64_t value);
void protobuf_add_bytes(Protobuf *message, unsigned field, const char *bytes, size_t size);
/* Leaves `inner` empty, for use again. */
void protobuf_add_message(Protobuf *message, unsigned field, Protobuf *inner);
void protobuf_free(Protobuf *message);
