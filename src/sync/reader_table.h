/* Where the readers of a much-read lock count themselves, so that they share no cache line: a row
 * for each P, and in it a slot for the lock, chosen by the lock's number. A goro_rwmutex has no
 * destroy call, so it cannot own such memory. The idea is BRAVO's (Dice and Kogan, 2019).
 *
 * A slot holds a lock's number and a count, or 0. Numbers are never reused, so a lock that is freed
 * while locked for reading wastes a slot and misleads nobody. */
#pragma once

#include "base/compiler.h"

enum {
    READER_SLOTS = 64,
    READER_COUNT_BITS = 16,
    READER_COUNT_MAX = (1 << READER_COUNT_BITS) - 1
};

typedef _Atomic uint64_t ReaderSlot;
typedef ReaderSlot ReaderRow[READER_SLOTS];

/* Set before any number is issued. */
INTERNAL _Atomic(ReaderRow *) reader_rows;

/* A new number for a lock, or 0 if there is no memory for the table. */
uint64_t reader_table_new_number(void);

/* Empties the lock's slots in the first rows, and returns the sum of their counts. */
uint64_t reader_table_gather(uint64_t number, unsigned rows);

ALWAYS_INLINE ReaderSlot *reader_slot(uint64_t number, unsigned row)
{
    return &LOAD_RELAXED(&reader_rows)[row][number % READER_SLOTS];
}

/* Every change of a slot is sequentially consistent; see sync/rwmutex.c. */
ALWAYS_INLINE bool reader_slot_change(ReaderSlot *slot, uint64_t from, uint64_t to)
{
    return atomic_compare_exchange_strong_explicit(slot, &from, to, memory_order_seq_cst,
                                                   memory_order_relaxed);
}

/* Returns false if the slot is another lock's, or full. */
ALWAYS_INLINE bool reader_slot_add(ReaderSlot *slot, uint64_t number)
{
    uint64_t empty = number << READER_COUNT_BITS;
    uint64_t seen = LOAD_RELAXED(slot);
    uint64_t base = seen ? seen : empty;
    return base - empty < READER_COUNT_MAX && reader_slot_change(slot, seen, base + 1);
}

/* Returns false if the slot counts no reader of this lock. */
ALWAYS_INLINE bool reader_slot_take(ReaderSlot *slot, uint64_t number)
{
    /* Acquire: pairs with the change by whoever has taken the caller's count. */
    for (uint64_t seen; (seen = LOAD_ACQUIRE(slot)) >> READER_COUNT_BITS == number;) {
        if (reader_slot_change(slot, seen, (seen & READER_COUNT_MAX) == 1 ? 0 : seen - 1))
            return true;
    }
    return false;
}
