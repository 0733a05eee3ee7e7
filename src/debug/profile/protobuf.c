#include "debug/profile/protobuf.h"

#include <stdlib.h>
#include <string.h>

enum {
    WIRE_VARINT = 0,
    WIRE_BYTES = 2,
    VARINT_SIZE_MAX = 10
};

static void append(Protobuf *message, const char *bytes, size_t size)
{
    if (size == 0 || message->failed)
        return;
    if (size > message->capacity - message->size) {
        size_t capacity = 2 * (message->size + size);
        char *grown = realloc(message->bytes, capacity);
        if (!grown) {
            message->failed = true;
            return;
        }
        message->bytes = grown;
        message->capacity = capacity;
    }
    memcpy(message->bytes + message->size, bytes, size);
    message->size += size;
}

static void append_varint(Protobuf *message, uint64_t value)
{
    char bytes[VARINT_SIZE_MAX];
    size_t size = 0;
    for (; value >= 0x80; value >>= 7)
        bytes[size++] = (char)(value | 0x80);
    bytes[size++] = (char)value;
    append(message, bytes, size);
}

void protobuf_add_integer(Protobuf *message, unsigned field, uint64_t value)
{
    append_varint(message, field << 3 | WIRE_VARINT);
    append_varint(message, value);
}

void protobuf_add_bytes(Protobuf *message, unsigned field, const char *bytes, size_t size)
{
    append_varint(message, field << 3 | WIRE_BYTES);
    append_varint(message, size);
    append(message, bytes, size);
}

void protobuf_add_message(Protobuf *message, unsigned field, Protobuf *inner)
{
    message->failed |= inner->failed;
    protobuf_add_bytes(message, field, inner->bytes, inner->size);
    inner->size = 0;
}

void protobuf_free(Protobuf *message)
{
    free(message->bytes);
}
