#include "loops.h"

#include "measure.h"

enum {
    PIECES = 600,
    EVEN_LENGTH = 200,
    OUTER_LENGTH = PIECES / EVEN_LENGTH,
    /* In the uneven loop, the first iterations do half of the pieces between them. */
    HEAVY_COUNT = 30,
    HEAVY_PIECES = PIECES / 2 / HEAVY_COUNT,
    UNEVEN_LENGTH = HEAVY_COUNT + PIECES / 2
};

static uint64_t results[PIECES]; /* each belongs to the iteration that does that piece */
static long first_seed;          /* changes only between loops */

static void do_piece(long piece)
{
    results[piece] ^= work(mix((uint64_t)(first_seed + piece)));
}

static void even_body(long index, void *first_piece)
{
    do_piece(*(long *)first_piece + index);
}

static void outer_body(long index, void *unused)
{
    (void)unused;
    for_each(EVEN_LENGTH, even_body, &(long){index * EVEN_LENGTH});
}

static void uneven_body(long index, void *unused)
{
    (void)unused;
    if (index >= HEAVY_COUNT) {
        do_piece(PIECES / 2 + index - HEAVY_COUNT);
        return;
    }
    for (long i = 0; i < HEAVY_PIECES; i++)
        do_piece(index * HEAVY_PIECES + i);
}

static void repeat_loop(long n, long length, void (*body)(long, void *), long pieces)
{
    long first_piece = 0;
    /* Once before the clock starts, so that the threads exist. */
    for_each(length, body, &first_piece);
    struct stopwatch start = start_stopwatch();
    for (long i = 0; i < n; i++) {
        first_seed += pieces;
        for_each(length, body, &first_piece);
    }
    report_times(start, n);
    uint64_t result = 0;
    for (long i = 0; i < pieces; i++)
        result ^= results[i];
    CHECK(result == expected_work((n + 1) * pieces, 1));
}

void run_loop_even(long n)
{
    repeat_loop(n, EVEN_LENGTH, even_body, EVEN_LENGTH);
}

void run_loop_uneven(long n)
{
    repeat_loop(n, UNEVEN_LENGTH, uneven_body, PIECES);
}

void run_loop_nested(long n)
{
    repeat_loop(n, OUTER_LENGTH, outer_body, PIECES);
}
