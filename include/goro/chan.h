/* Channels. Values are copied in and out, and arrive in the order sent.
 *
 * Inside a cancelled or expired scope, goro_chan_send and goro_chan_recv return what goro_cancelled
 * does, even if they could proceed. A transfer that has happened always reports success. */
#ifndef GORO_CHAN_H
#define GORO_CHAN_H

#include <goro/common.h>

/* A channel. It lives until its last reference is dropped. */
typedef struct goro_chan goro_chan;

/* Makes a channel that buffers `capacity` values of elem_size bytes; either may be 0. The caller
 * holds its one reference. Returns NULL if it is too large or memory has run out. */
GORO_API goro_chan *goro_chan_new(size_t elem_size, size_t capacity);

/* Adds a reference and returns ch, or drops one. Dropping the last frees the channel without
 * closing it. Both do nothing with NULL. */
GORO_API goro_chan *goro_chan_ref(goro_chan *ch);
GORO_API void goro_chan_unref(goro_chan *ch);

/* Has whoever frees the channel call destructor on each value still in the buffer, oldest first,
 * with a pointer to it. NULL means none. The destructor must not use this channel. Returns 0, or
 * -EINVAL if ch is NULL. */
GORO_API int goro_chan_set_destructor(goro_chan *ch, void (*destructor)(void *elem));

/* Copies *elem to a receiver or the buffer, waiting for one or for room. Returns 0, -EPIPE if the
 * channel is closed, or -EINVAL if ch is NULL, or elem is and values have a size. */
GORO_API int goro_chan_send(goro_chan *ch, const void *elem);

/* Waits for a value and copies it to *elem, or drops it if elem is NULL. Returns 0, -EPIPE with
 * *elem zeroed if the channel is closed and drained, or -EINVAL if ch is NULL. */
GORO_API int goro_chan_recv(goro_chan *ch, void *elem);

/* As goro_chan_send and goro_chan_recv, but -EAGAIN instead of waiting. They ignore cancellation.
 */
GORO_API int goro_chan_try_send(goro_chan *ch, const void *elem);
GORO_API int goro_chan_try_recv(goro_chan *ch, void *elem);

/* Ends sending, and wakes every waiter with -EPIPE. Buffered values can still be received. Returns
 * 0, -EPIPE if it was closed already, or -EINVAL if ch is NULL. */
GORO_API int goro_chan_close(goro_chan *ch);

/* The number of values in the buffer, and the most that it holds. Both are 0 for NULL. */
GORO_API size_t goro_chan_len(const goro_chan *ch);
GORO_API size_t goro_chan_cap(const goro_chan *ch);

/* Declares `name` as the type of channels of `type`, for the macros below. With them, a pointer to
 * any other element type does not compile. A `name *` is the channel's own address, so it travels
 * as a goroutine's argument and may be NULL.
 *
 *     GORO_CHAN_TYPE(int_chan, int);
 *     int_chan *numbers = GORO_CHAN_NEW(int_chan, 8);
 *     GORO_CHAN_SEND(numbers, &value);
 *     goro_chan_close(GORO_CHAN(numbers));
 */
#ifdef __cplusplus
#define GORO_CHAN_TYPE(name, type)                                                                 \
    struct name {                                                                                  \
        static_assert(__is_trivially_copyable(type), "a channel copies its values as bytes");      \
        __typeof__(type) *goro_element;                                                            \
    }
#else
#define GORO_CHAN_TYPE(name, type)                                                                 \
    typedef struct name {                                                                          \
        __typeof__(type) *goro_element;                                                            \
    } name
#endif

/* goro_chan_new for a type that GORO_CHAN_TYPE declared. */
#define GORO_CHAN_NEW(name, capacity)                                                              \
    ((name *)(void *)goro_chan_new(sizeof(*((name *)0)->goro_element), capacity))

/* A typed channel as a goro_chan *, for closing, references, length and capacity. */
#define GORO_CHAN(ch) ((void)sizeof(&(ch)->goro_element), (goro_chan *)(void *)(ch))

/* As GORO_CHAN, but it compiles only if the pointer that follows can be sent from or received into.
 * That pointer is not evaluated. */
#define GORO_CHAN_FOR(ch, ...) ((void)sizeof((__VA_ARGS__) - (ch)->goro_element), GORO_CHAN(ch))

/* The four transfers, on a typed channel and a pointer to its element type. */
#define GORO_CHAN_SEND(ch, ...) goro_chan_send(GORO_CHAN_FOR(ch, __VA_ARGS__), __VA_ARGS__)
#define GORO_CHAN_RECV(ch, ...) goro_chan_recv(GORO_CHAN_FOR(ch, __VA_ARGS__), __VA_ARGS__)
#define GORO_CHAN_TRY_SEND(ch, ...) goro_chan_try_send(GORO_CHAN_FOR(ch, __VA_ARGS__), __VA_ARGS__)
#define GORO_CHAN_TRY_RECV(ch, ...) goro_chan_try_recv(GORO_CHAN_FOR(ch, __VA_ARGS__), __VA_ARGS__)

#endif
