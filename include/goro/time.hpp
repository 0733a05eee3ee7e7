// Sleeping, timers and tickers.
#ifndef GORO_TIME_HPP
#define GORO_TIME_HPP

#include <goro/chan.hpp>
#include <goro/time.h>

namespace goro
{

// goro_now as a std::chrono clock.
struct clock {
    using duration = std::chrono::nanoseconds;
    using rep = duration::rep;
    using period = duration::period;
    using time_point = std::chrono::time_point<clock>;
    static constexpr bool is_steady = true;

    static time_point now() noexcept
    {
        return time_point(duration(goro_now()));
    }
};

// They throw cancelled.
inline void sleep_for(duration length)
{
    check(goro_sleep(length.count()));
}

inline void sleep_until(clock::time_point time)
{
    clock::time_point now = clock::now();
    sleep_for(time > now ? time - now : clock::duration::zero());
}

// Sends the time at which it was due on its channel, once.
class timer
{
  public:
    explicit timer(duration delay) : timer(goro_timer_new(delay.count()))
    {
    }

    const chan<clock::time_point> &channel() const noexcept
    {
        return channel_;
    }

    // As goro_timer_stop and goro_timer_reset.
    bool stop() noexcept
    {
        return goro_timer_stop(timer_.get());
    }

    bool reset(duration delay)
    {
        return check(goro_timer_reset(timer_.get(), delay.count())) != 0;
    }

  protected:
    explicit timer(goro_timer *made)
        : timer_(made), channel_(chan<clock::time_point>::share(goro_timer_chan(made)))
    {
        static_assert(sizeof(clock::time_point) == sizeof(int64_t));
        if (!made)
            throw std::bad_alloc();
    }

  private:
    struct deleter {
        void operator()(goro_timer *unused) const noexcept
        {
            goro_timer_free(unused);
        }
    };

    std::unique_ptr<goro_timer, deleter> timer_;
    chan<clock::time_point> channel_;
};

// A timer that sends every period, which must be positive.
class ticker : public timer
{
  public:
    explicit ticker(duration period) : timer(start(period.count()))
    {
    }

  private:
    static goro_timer *start(int64_t period)
    {
        check(period > 0 ? 0 : -EINVAL);
        return goro_ticker_new(period);
    }
};

} // namespace goro

#endif
