#include "support.hpp"

#include <array>
#include <numeric>
#include <shared_mutex>
#include <unistd.h>

static void wait_for_good()
{
    goro::sleep_for(goro::forever);
}

static void fail()
{
    throw std::runtime_error("the child failed");
}

TEST(captures_of_any_kind_reach_the_goroutine_and_end_with_it)
{
    auto shared = std::make_shared<int>(1);
    std::array<int, 100> many{};
    many.back() = 2;
    std::atomic<int> sum{0};
    {
        goro::scope scope;
        scope.go([&sum, shared] { sum += *shared; });
        scope.go([&sum, many] { sum += many.back(); });
        scope.go({"owner", 64 << 10}, [&sum, own = std::make_unique<int>(4)] { sum += *own; });
    }
    CHECK_EQ(sum, 7);
    CHECK_EQ(shared.use_count(), 1);
}

TEST_ONCE(a_failed_start_throws_and_keeps_nothing)
{
    auto shared = std::make_shared<int>();
    thrown_by<std::bad_alloc>([&] { goro::go({nullptr, SIZE_MAX}, [shared] {}); });
    CHECK_EQ(shared.use_count(), 1);
}

TEST(run_carries_the_result_or_the_exception)
{
    CHECK_EQ(goro::run([] { return goro_id() ? -3 : 0; }), -3);
    CHECK(message_of([] { goro::run(fail); }) == "the child failed");
}

TEST(the_destructor_throws_a_childs_exception)
{
    CHECK(message_of([] {
              goro::scope scope;
              scope.go(wait_for_good);
              scope.go(fail);
          }) == "the child failed");
}

TEST(so_does_a_wait_that_it_cuts_short)
{
    auto body = [] {
        goro::scope outer;
        outer.go(fail);
        goro::scope inner;
        inner.go(wait_for_good);
        wait_for_good();
    };
    CHECK(message_of(body) == "the child failed");
    CHECK(message_of([&] { goro::run(body); }) == "the child failed");
}

TEST(it_passes_through_generations)
{
    CHECK(message_of([] {
              goro::scope scope;
              scope.go([] {
                  goro::scope inner;
                  inner.go(fail);
              });
              wait_for_good();
          }) == "the child failed");
}

TEST(the_parents_exception_cancels_the_children_and_waits)
{
    bool cleaned_up = false;
    CHECK(message_of([&] {
              goro::scope scope;
              scope.go([&] {
                  thrown_by<goro::cancelled>(wait_for_good);
                  goro::scope clean_up(goro::shielded);
                  goro::sleep_for(1ms);
                  cleaned_up = true;
              });
              throw std::runtime_error("the parent failed");
          }) == "the parent failed");
    CHECK(cleaned_up);
}

TEST(a_deadline_throws_and_a_cancel_does_not)
{
    goro::scope expiring(1ms);
    expiring.go(wait_for_good);
    CHECK(thrown_by<goro::cancelled>([&] { expiring.end(); }).timed_out());
    CHECK(goro::time_left() == goro::forever);

    bool hook_ran = false;
    goro::scope scope;
    scope.go(wait_for_good);
    {
        goro::on_cancel hook([&] { hook_ran = true; });
        scope.cancel();
    }
    scope.end();
    CHECK(hook_ran);
}

TEST(a_guard_lets_the_deadline_reach_libc_until_it_is_unwound)
{
    goro::run([] {
        CHECK(thrown_by<goro::cancelled>([] {
                  goro::scope scope(1ms);
                  goro::interruptible guard;
                  CHECK_OP(sleep(3600), >, 0);
                  CHECK_EQ(errno, ETIMEDOUT);
                  goro::throw_if_cancelled();
              }).timed_out());
        goro::scope expired(0s);
        CHECK_EQ(usleep(5000), 0);
    });
}

TEST(a_childs_own_deadline_is_its_failure)
{
    CHECK(thrown_by<goro::cancelled>([] {
              goro::scope scope;
              scope.go([] {
                  goro::scope own(1ms);
                  wait_for_good();
              });
              wait_for_good();
          }).timed_out());
}

TEST(a_limit_bounds_the_children)
{
    std::atomic<int> alive{0};
    goro::scope scope;
    scope.limit(2);
    for (int i = 0; i < 20; i++) {
        scope.go([&] {
            CHECK_OP(++alive, <=, 2);
            goro::yield();
            alive--;
        });
    }
}

TEST(tasks_carry_results_and_exceptions)
{
    auto text = goro::async([] { return std::make_unique<std::string>("done"); });
    CHECK(*text.get() == "done");
    thrown_by<std::system_error>([&] { text.get(); });
    CHECK(message_of([] { goro::async(fail).get(); }) == "the child failed");
    CHECK(obeys_deadline([] { goro::async(wait_for_good).get(); }));

    bool was_cancelled = false;
    {
        auto dropped = goro::async(
            [&] { was_cancelled = !thrown_by<goro::cancelled>(wait_for_good).timed_out(); });
    }
    CHECK(was_cancelled);
}

TEST(a_parallel_loop_covers_its_range_or_throws)
{
    std::vector<size_t> values(1000);
    goro::parallel_for(values.size(), [&](size_t i) { values[i] += i; });
    CHECK_EQ(std::accumulate(values.begin(), values.end(), size_t{0}), 999 * 1000 / 2);
    CHECK(message_of([] {
              goro::parallel_for(1000, [](size_t i) { i == 500 ? fail() : void(); });
          }) == "the child failed");
}

TEST(locks_work_with_the_standard_guards)
{
    goro::mutex mutex;
    goro::shared_mutex shared;
    goro::semaphore semaphore(1);
    goro::once once;
    int counts[4] = {};
    auto count_slowly = [&](int which) {
        int before = counts[which];
        goro::yield();
        counts[which] = before + 1;
    };
    CHECK(message_of([&] { once.call(fail); }) == "the child failed");
    goro::wait_group group;
    for (int i = 0; i < 20; i++) {
        group.go([&] {
            std::lock_guard{mutex}, count_slowly(0);
            std::unique_lock{shared}, count_slowly(1);
            std::lock_guard{semaphore}, count_slowly(2);
            once.call([&] { count_slowly(3); });
            std::shared_lock{shared}, CHECK(counts[1] > 0 && !shared.try_lock());
        });
    }
    group.wait();
    CHECK(counts[0] == 20 && counts[1] == 20 && counts[2] == 20 && counts[3] == 1);

    std::scoped_lock both(mutex, shared);
    CHECK(obeys_deadline([&] { mutex.lock_cancellable(); }));
    CHECK(obeys_deadline([&] { shared.lock_shared_cancellable(); }));
}

TEST(a_condition_wakes_or_is_cancelled_holding_the_mutex)
{
    goro::mutex mutex;
    goro::condition_variable changed;
    bool ready = false;
    goro::scope scope;
    std::unique_lock lock(mutex);
    CHECK(obeys_deadline([&] { changed.wait(lock); }));
    CHECK(!mutex.try_lock());
    scope.go([&] {
        std::lock_guard guard(mutex);
        ready = true;
        changed.notify_one();
    });
    changed.wait(lock, [&] { return ready; });
}
