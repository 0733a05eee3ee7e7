/* The buffered reader. */
#include "support.h"

static void expect_line(goro_reader *reader, const char *expected)
{
    char *line;
    CHECK_EQ(goro_reader_line(reader, &line), strlen(expected));
    CHECK_EQ(strcmp(line, expected), 0);
}

/* Gives its text a few bytes at a time, and fails before each piece. */
typedef struct Drip {
    const char *text;
    size_t piece;
    bool failed;
} Drip;

static ssize_t read_drip(void *source, void *buffer, size_t size)
{
    Drip *drip = source;
    if ((drip->failed = !drip->failed))
        return -EIO;
    size_t count = strnlen(drip->text, size < drip->piece ? size : drip->piece);
    memcpy(buffer, drip->text, count);
    drip->text += count;
    return (ssize_t)count;
}

#define DESPITE_FAILURES(result, call)                                                             \
    while (((result) = (call)) == -EIO)                                                            \
    continue

TEST_ONCE(failures_lose_nothing_however_the_bytes_arrive)
{
    for (size_t piece = 1; piece <= 9; piece++) {
        char buffer[8];
        Drip drip = {"a\n\n123456\n1234567\nEXACTLY8k=far too long\nrest", piece, false};
        goro_reader reader = {
            .buffer = buffer, .size = sizeof buffer, .read = read_drip, .source = &drip};
        ssize_t result;
        char *text;
        const char *lines[] = {"a\n", "\n", "123456\n"};
        for (size_t i = 0; i < COUNT_OF(lines); i++) {
            DESPITE_FAILURES(result, goro_reader_line(&reader, &text));
            CHECK_EQ(result, strlen(lines[i]));
            CHECK_EQ(strcmp(text, lines[i]), 0);
        }
        DESPITE_FAILURES(result, goro_reader_line(&reader, &text));
        CHECK_EQ(result, -EMSGSIZE); /* no room for the NUL */
        CHECK_EQ(goro_reader_buffered(&reader), 8);

        char bytes[9] = {0};
        CHECK_EQ(goro_reader_exact(&reader, bytes, 9), -EMSGSIZE);
        CHECK_EQ(goro_reader_read(&reader, bytes, 9), 8);
        CHECK_CONTAINS(bytes, "1234567\n");
        DESPITE_FAILURES(result, goro_reader_exact(&reader, bytes, 8));
        CHECK_EQ(result, 8);
        CHECK_CONTAINS(bytes, "EXACTLY8");
        DESPITE_FAILURES(result, goro_reader_until(&reader, '=', &text));
        CHECK_EQ(strcmp(text, "k="), 0);
        DESPITE_FAILURES(result, goro_reader_line(&reader, &text));
        CHECK_EQ(result, -EMSGSIZE);
        DESPITE_FAILURES(result, goro_reader_skip(&reader, '\n'));
        CHECK_EQ(result, 0);

        DESPITE_FAILURES(result, goro_reader_exact(&reader, bytes, 5));
        CHECK_EQ(result, -EPIPE);
        DESPITE_FAILURES(result, goro_reader_line(&reader, &text));
        CHECK_EQ(strcmp(text, "rest"), 0);
        DESPITE_FAILURES(result, goro_reader_line(&reader, &text));
        CHECK_EQ(result, 0);
        DESPITE_FAILURES(result, goro_reader_exact(&reader, bytes, 1));
        CHECK_EQ(result, 0);
    }
}

static void time_out_in_a_line(void)
{
    Pair pair = connect_pair("tcp");
    char buffer[64];
    goro_reader reader = {.fd = pair.far, .buffer = buffer, .size = sizeof buffer};
    send_text(pair.near, "first\nsec");
    expect_line(&reader, "first\n");

    goro_scope scope;
    goro_scope_begin(&scope, 2 * GORO_MS);
    char *line;
    CHECK_EQ(goro_reader_line(&reader, &line), -ETIMEDOUT);
    CHECK_EQ(goro_reader_exact(&reader, &(char){0}, 1), -ETIMEDOUT);
    CHECK_EQ(goro_scope_end(&scope), -ETIMEDOUT);

    send_text(pair.near, "ond\n");
    expect_line(&reader, "second\n");
    close_pair(pair);
}

TEST(a_scope_that_ends_in_a_line_loses_nothing)
{
    both_ways(time_out_in_a_line);
}

TEST_ONCE(binary_data_passes_through)
{
    char buffer[300];
    goro_reader reader = {.fd = new_pattern_file(), .buffer = buffer, .size = sizeof buffer};
    size_t at = 0;
    for (size_t round = 0; at < FLOOD_SIZE; round++) {
        char bytes[1000];
        char *text = bytes;
        ssize_t count = round % 2 ? goro_reader_line(&reader, &text)
                                  : goro_reader_read(&reader, bytes, 1 + round % sizeof bytes);
        CHECK_OP(count, >, 0);
        CHECK_EQ(memcmp(text, pattern + at, (size_t)count), 0);
        at += (size_t)count;
    }
    CHECK_EQ(goro_reader_read(&reader, &(char){0}, 1), 0);
    CHECK_EQ(goro_reader_skip(&(goro_reader){0}, '\n'), -EINVAL);
}
