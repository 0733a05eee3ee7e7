#include "sync/reader_table.h"

#include "base/fork.h"
#include "os/memory.h"
#include "sched/state/sched.h"

/* The thread that forks may hold a lock for reading. */
SURVIVES_FORK _Atomic(ReaderRow *) reader_rows;
SURVIVES_FORK static _Atomic uint64_t numbers_issued;

uint64_t reader_table_new_number(void)
{
    if (!LOAD_RELAXED(&reader_rows)) {
        ReaderRow *rows = os_map(MAX_PROCS * sizeof *rows);
        ReaderRow *none = NULL;
        if (!rows)
            return 0;
        if (!atomic_compare_exchange_strong_explicit(&reader_rows, &none, rows,
                                                     memory_order_relaxed, memory_order_relaxed))
            os_unmap(rows, MAX_PROCS * sizeof *rows);
    }
    return atomic_fetch_add_explicit(&numbers_issued, 1, memory_order_relaxed) + 1;
}

static uint64_t empty_slot(ReaderSlot *slot, uint64_t number)
{
    for (;;) {
        uint64_t seen = atomic_load_explicit(slot, memory_order_seq_cst);
        if (seen >> READER_COUNT_BITS != number)
            return 0;
        if (reader_slot_change(slot, seen, 0))
            return seen & READER_COUNT_MAX;
    }
}

uint64_t reader_table_gather(uint64_t number, unsigned rows)
{
    uint64_t readers = 0;
    for (unsigned row = 0; row < rows; row++)
        readers += empty_slot(reader_slot(number, row), number);
    return readers;
}
