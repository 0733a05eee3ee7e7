// Errors and durations in C++.
#ifndef GORO_COMMON_HPP
#define GORO_COMMON_HPP

#include <goro/local.h>
#include <goro/scope.h>
#include <goro/sync.h>

#include <atomic>
#include <chrono>
#include <exception>
#include <new>
#include <system_error>

namespace goro
{

// The caller's scope was cancelled (ECANCELED) or has expired (ETIMEDOUT).
class cancelled : public std::system_error
{
  public:
    explicit cancelled(int reason) : std::system_error(reason, std::generic_category())
    {
    }

    bool timed_out() const noexcept
    {
        return code().value() == ETIMEDOUT;
    }
};

// A send on a closed channel.
class closed_channel : public std::system_error
{
  public:
    closed_channel() : std::system_error(EPIPE, std::generic_category(), "send on a closed channel")
    {
    }
};

// Any std::chrono duration, rounded up to nanoseconds. Those too long to count are `forever`.
class duration
{
  public:
    template <typename Rep, typename Period>
    constexpr duration(std::chrono::duration<Rep, Period> length)
    {
        if (length <= length.zero())
            count_ = 0;
        else if (std::chrono::duration<double, std::nano>(length).count() < 9e18)
            count_ = std::chrono::ceil<std::chrono::nanoseconds>(length).count();
    }

    constexpr int64_t count() const noexcept
    {
        return count_;
    }

  private:
    int64_t count_ = GORO_FOREVER;
};

inline constexpr std::chrono::nanoseconds forever{GORO_FOREVER};

namespace detail
{

struct immovable {
    constexpr immovable() = default;
    immovable(const immovable &) = delete;
    immovable &operator=(const immovable &) = delete;
};

// The first exception of a group of goroutines. Once any offer has returned it is there to throw,
// also for one who is woken by the second to fail.
class first_exception
{
  public:
    void offer(std::exception_ptr exception) noexcept
    {
        goro_mutex_lock(&mutex_);
        if (!exception_) {
            exception_ = std::move(exception);
            ready_.store(true, std::memory_order_release); // pairs with the load below
        }
        goro_mutex_unlock(&mutex_);
    }

    void rethrow_if_any() const
    {
        if (ready_.load(std::memory_order_acquire))
            std::rethrow_exception(exception_);
    }

  private:
    goro_mutex mutex_{}; // guards exception_ until ready_ is set
    std::atomic<bool> ready_{false};
    std::exception_ptr exception_;
};

// One of the scopes that a goroutine has begun. Its goroutine-local storage names the innermost.
struct open_scope {
    first_exception failure;
    open_scope *outer = nullptr;
    bool shielded = false;
};

__attribute__((visibility("default"))) inline goro_local innermost_scope_key;

inline open_scope *innermost_scope() noexcept
{
    return static_cast<open_scope *>(goro_local_get(&innermost_scope_key));
}

[[noreturn]] inline void throw_error(int error)
{
    // A destructor cannot replace an exception that is in flight. So a wait that a child's failure
    // has cut short throws that failure, and not `cancelled`.
    if (error == ECANCELED) {
        for (open_scope *scope = innermost_scope(); scope; scope = scope->outer) {
            scope->failure.rethrow_if_any();
            if (scope->shielded)
                break;
        }
    }
    if (error == ECANCELED || error == ETIMEDOUT)
        throw cancelled(error);
    if (error == ENOMEM)
        throw std::bad_alloc();
    throw std::system_error(error, std::generic_category());
}

} // namespace detail

// Returns the result of a call of the C API, or throws if it is negative: `cancelled` if the scope
// has ended, std::bad_alloc, or else std::system_error.
template <typename Integer> Integer check(Integer result)
{
    if (result >= 0)
        return result;
    if (result == -ETIMEDOUT && !goro_cancelled()) // the network's, not the scope's
        throw std::system_error(ETIMEDOUT, std::generic_category());
    detail::throw_error(static_cast<int>(-result));
}

} // namespace goro

#endif
