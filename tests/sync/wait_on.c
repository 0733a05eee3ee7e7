#include "support.h"

#include <limits.h>

TEST(it_waits_only_for_the_expected_value_and_not_beyond_its_limits)
{
    uint32_t words[2] = {7, 7};
    const void *misaligned = (const char *)words + 1;
    goro_scope scope;
    CHECK_EQ(goro_wait_on(words, 8, GORO_FOREVER), 0);
    CHECK(goro_wait_on(words, 7, 0) == -EAGAIN && goro_wait_on(words, 7, SHORT_TIME) == -EAGAIN);
    goro_scope_begin(&scope, SHORT_TIME);
    CHECK(goro_wait_on(words, 7, LONG_TIME) == -ETIMEDOUT && goro_scope_end(&scope) == -ETIMEDOUT);
    CHECK_EQ(goro_wake(words, INT_MAX), 0);
    CHECK(goro_wait_on(NULL, 0, 0) == -EINVAL && goro_wait_on(misaligned, 0, 0) == -EINVAL);
    CHECK(goro_wake(NULL, 1) == -EINVAL && goro_wake(misaligned, 1) == -EINVAL);
    CHECK_EQ(goro_wake(words, -1), -EINVAL);
}

typedef struct Sleeper {
    const uint32_t *word;
    goro_scope scope;
    atomic_int result; /* 1 while it waits */
} Sleeper;

static void sleep_on_word(void *arg)
{
    Sleeper *sleeper = arg;
    goro_scope_begin(&sleeper->scope, GORO_FOREVER);
    sleeper->result = goro_wait_on(sleeper->word, 0, GORO_FOREVER);
    goro_scope_end(&sleeper->scope);
}

TEST(the_oldest_wake_first_and_a_cancelled_one_uses_up_no_wake)
{
    uint32_t word = 0;
    Sleeper sleepers[5];
    for (size_t i = 0; i < COUNT_OF(sleepers); i++) {
        sleepers[i] = (Sleeper){.word = &word, .result = 1};
        start_parked(sleep_on_word, &sleepers[i]);
    }
    goro_scope_cancel(&sleepers[1].scope);
    CHECK(goro_wake(&word, 0) == 0 && goro_wake(&word, 2) == 2);
    AWAIT(sleepers[0].result == 0 && sleepers[1].result == -ECANCELED && sleepers[2].result == 0);
    CHECK(sleepers[3].result == 1 && sleepers[4].result == 1 && goro_wake(&word, INT_MAX) == 2);
    join_peers();
}

/* So many words share guards, several to a tree. */
TEST_ONCE(each_of_many_words_has_its_own_waiters)
{
    enum {
        WORDS = 3001
    };
    static uint32_t words[WORDS];
    static Sleeper sleepers[WORDS][2];
    int count = test_is_under_tsan() ? 201 : WORDS;
    for (int i = 0; i < 2 * count; i++) {
        sleepers[i / 2][i % 2] = (Sleeper){.word = &words[i / 2], .result = 1};
        start(sleep_on_word, &sleepers[i / 2][i % 2]);
    }
    static atomic_int all_started = 1;
    await_parked(&all_started);
    for (int step = 0; step < count; step++) {
        int i = step * 1009 % count;
        if (step % 3 == 0)
            goro_scope_cancel(&sleepers[i][step % 2].scope);
        CHECK_EQ(goro_wake(&words[i], 3), step % 3 == 0 ? 1 : 2);
    }
    join_all();
}

typedef struct Turns {
    _Atomic uint32_t turn;
    uint32_t last;
    uint32_t taken; /* plain: the turn guards it */
} Turns;

static void take_turns(Turns *turns, uint32_t first)
{
    for (uint32_t mine = first; mine < turns->last; mine += 2) {
        for (uint32_t seen; (seen = turns->turn) != mine;)
            goro_wait_on(&turns->turn, seen, mine % 3 ? GORO_FOREVER : GORO_US);
        CHECK_EQ(turns->taken++, mine);
        turns->turn++;
        goro_wake(&turns->turn, 1);
    }
}

static void take_odd_turns(void *turns)
{
    take_turns(turns, 1);
}

TEST(no_wake_is_lost)
{
    Turns turns = {.last = (uint32_t)rounds(2000)};
    start_peer(take_odd_turns, &turns);
    take_turns(&turns, 0);
    join_peers();
    CHECK_EQ(turns.taken, turns.last);
}
