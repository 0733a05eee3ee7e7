/* The standard library's locks, and a logger whose sink waits under one. */
#include "support.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/base_sink.h>
/* The library has this only for std::mutex. */
#include <spdlog/sinks/base_sink-inl.h>

#include <mutex>
#include <shared_mutex>

namespace
{

constexpr int workers = 6;
constexpr int rounds = 20;
int entries;

/* Loses an update unless the caller is alone. */
void count_slowly()
{
    int before = entries;
    goro_sleep(50 * GORO_US);
    entries = before + 1;
}

template <typename Mutex> void take_turns(void *)
{
    static Mutex mutex;
    for (int round = 0; round < rounds; round++) {
        std::lock_guard<Mutex> guard(mutex);
        count_slowly();
    }
}

class WaitingSink : public spdlog::sinks::base_sink<std::recursive_mutex>
{
    void sink_it_(const spdlog::details::log_msg &) override
    {
        count_slowly();
    }
    void flush_() override
    {
    }
};

spdlog::logger *logger;

void log_lines(void *)
{
    for (int round = 0; round < rounds; round++)
        logger->info("round {}", round);
}

} // namespace

TEST(a_recursive_mutex_excludes)
{
    run_goroutines(workers, take_turns<std::recursive_mutex>);
    CHECK_EQ(entries, workers * rounds);
}

TEST(a_shared_mutex_excludes)
{
    run_goroutines(workers, take_turns<std::shared_mutex>);
    CHECK_EQ(entries, workers * rounds);
}

TEST(an_spdlog_sink_may_wait)
{
    spdlog::logger log("test", std::make_shared<WaitingSink>());
    logger = &log;
    run_goroutines(workers, log_lines);
    CHECK_EQ(entries, workers * rounds);
}
