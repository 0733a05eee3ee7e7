// C++ exceptions on added stacks and in generators.
#include "test.h"

#include <goro.h>

#include <exception>

namespace
{

struct Counted {
    int &count;
    ~Counted()
    {
        count++;
    }
};

void throw_seven(void *destroyed)
{
    Counted counted{*static_cast<int *>(destroyed)};
    goro_yield();
    throw 7;
}

void through_a_call(void *destroyed)
{
    Counted counted{*static_cast<int *>(destroyed)};
    goro_call_with_stack(0, throw_seven, destroyed);
}

void through_the_thread(void *destroyed)
{
    Counted counted{*static_cast<int *>(destroyed)};
    goro_call_on_thread_stack(through_a_call, destroyed);
}

void through_all(goro_generator *, void *destroyed)
{
    Counted counted{*static_cast<int *>(destroyed)};
    goro_call_with_stack(0, through_the_thread, destroyed);
}

int being_handled()
{
    try {
        throw;
    } catch (int number) {
        return number;
    }
}

void catch_from_afar(void *)
{
    for (int round = 0; round < 5; round++) {
        int destroyed = 0;
        goro_generator *generator = goro_generator_new(through_all, &destroyed, 0, 0);
        try {
            throw 1;
        } catch (int) {
            try {
                goro_generator_next(generator, nullptr);
                CHECK(false);
            } catch (int number) {
                CHECK_EQ(number, 7);
            }
            CHECK_EQ(being_handled(), 1);
        }
        CHECK_EQ(destroyed, 4);
        CHECK_EQ(std::uncaught_exceptions(), 0);
        goro_yield();
        CHECK_EQ(goro_generator_next(generator, nullptr), -EPIPE);
        goro_generator_free(generator);
    }
}

void yield_while_handling(goro_generator *generator, void *)
{
    try {
        throw 2;
    } catch (int) {
        while (goro_generator_yield(generator, nullptr) == 0)
            CHECK_EQ(being_handled(), 2);
    }
}

void interleave_handlers(void *)
{
    goro_generator *generator = goro_generator_new(yield_while_handling, nullptr, 0, 0);
    try {
        throw 1;
    } catch (int) {
        CHECK_EQ(goro_generator_next(generator, nullptr), 0);
        CHECK_EQ(being_handled(), 1);
    }
    CHECK(!std::current_exception());
    CHECK_EQ(goro_generator_next(generator, nullptr), 0);
    goro_generator_free(generator);
}

void run_everywhere(void (*fn)(void *))
{
    goro_wg group = {};
    for (int i = 0; i < 8; i++)
        CHECK_EQ(goro_wg_go(&group, fn, nullptr), 0);
    fn(nullptr);
    goro_wg_wait(&group);
    goro_stats stats;
    do {
        goro_sleep(GORO_MS);
        CHECK_EQ(goro_read_stats(&stats, sizeof stats), 0);
    } while (stats.stack_bytes);
}

} // namespace

TEST(an_exception_passes_through_every_kind_of_stack)
{
    run_everywhere(catch_from_afar);
}

TEST(a_generator_and_its_caller_each_handle_their_own)
{
    run_everywhere(interleave_handlers);
}
