// Scopes that end in their destructor, and carry a child's exception to the parent.
#ifndef GORO_SCOPE_HPP
#define GORO_SCOPE_HPP

#include <goro/goroutine.hpp>
#include <goro/interruptible.h>
#include <goro/scope.h>

namespace goro
{

namespace detail
{

// Calls fn, and gives its outcome as the result of a scope's child. Being cancelled is not a
// failure of its own, and must not hide the exception that caused it.
template <typename F> int result_of_child(first_exception &failure, F fn) noexcept
{
    try {
        fn();
        return 0;
    } catch (const cancelled &) {
        if (int reason = goro_cancelled())
            return reason;
        failure.offer(std::current_exception());
    } catch (...) {
        failure.offer(std::current_exception());
    }
    return -ENOTRECOVERABLE;
}

template <typename F> struct child {
    static_assert(returns_nothing<F>, "a child's result would be lost; goro::async keeps it");
    first_exception *failure;
    F body;

    int operator()() noexcept
    {
        return result_of_child(*failure, [this] { body(); });
    }
};

} // namespace detail

// For a scope that outer scopes do not reach into, as goro_scope_begin_shielded.
inline constexpr struct shielded_t {
} shielded;

// The caller is inside the scope from its construction until end() or its destruction. Declare it
// after the variables that its children use, so that it ends before they do.
class scope : detail::immovable
{
  public:
    explicit scope(duration timeout = forever)
    {
        enter();
        goro_scope_begin(&scope_, timeout.count());
    }

    explicit scope(shielded_t, duration timeout = forever)
    {
        state_.shielded = true;
        enter();
        goro_scope_begin_shielded(&scope_, timeout.count());
    }

    // As end(). But if an exception is leaving the scope, it cancels the children, waits for them,
    // and lets that exception go on.
    ~scope() noexcept(false)
    {
        if (ended_)
            return;
        if (std::uncaught_exceptions() > exceptions_before_) {
            cancel();
            leave();
        } else {
            end();
        }
    }

    // Starts fn() as a child. The first exception to leave a child cancels the scope, and is thrown
    // in the parent: by the wait that this cuts short, and by end().
    template <typename F> void go(const options &wanted, F fn)
    {
        using launch = detail::launch<detail::child<F>>;
        launch::start({&state_.failure, std::move(fn)}, wanted,
                      [this](void *arg, const goro_attr *attr) {
                          return goro_scope_spawn(&scope_, launch::run, arg, attr);
                      });
    }

    template <typename F> void go(F fn)
    {
        go(options{}, std::move(fn));
    }

    // From now on, go() waits while n children are alive.
    void limit(size_t n)
    {
        check(goro_scope_limit(&scope_, n));
    }

    // From any goroutine. It is deliberate, so end() does not throw for it.
    void cancel() noexcept
    {
        goro_scope_cancel(&scope_);
    }

    // Waits for the children and leaves the scope. Throws the first child's exception; failing
    // that, `cancelled` if work was cut short. A second call does nothing.
    void end()
    {
        if (ended_)
            return;
        int result = leave();
        state_.failure.rethrow_if_any();
        if (result != 0)
            detail::throw_error(result < 0 ? -result : result);
    }

    goro_scope *native_handle() noexcept
    {
        return &scope_;
    }

  private:
    void enter()
    {
        state_.outer = detail::innermost_scope();
        check(goro_local_set(&detail::innermost_scope_key, &state_));
    }

    int leave() noexcept
    {
        ended_ = true;
        goro_local_set(&detail::innermost_scope_key, state_.outer);
        return goro_scope_end(&scope_);
    }

    goro_scope scope_{};
    detail::open_scope state_;
    int exceptions_before_ = std::uncaught_exceptions();
    bool ended_ = false;
};

// Throws if the caller's scope is cancelled or has expired; for loops that do not wait.
inline void throw_if_cancelled()
{
    check(goro_cancelled());
}

// As goro_time_left.
inline std::chrono::nanoseconds time_left() noexcept
{
    return std::chrono::nanoseconds(goro_time_left());
}

// While it lives, fn() runs as a goroutine if the caller's scope is cancelled or expires. Its
// destructor waits for a call that has begun.
template <typename F> class on_cancel : detail::immovable
{
  public:
    explicit on_cancel(F fn) : fn_(std::move(fn))
    {
        auto call = [](void *self) noexcept { static_cast<on_cancel *>(self)->fn_(); };
        check(goro_on_cancel(&hook_, call, this));
    }

    ~on_cancel()
    {
        goro_on_cancel_stop(&hook_);
    }

  private:
    F fn_;
    goro_cancel_hook hook_{};
};

// goro_interruptible_begin, for as long as it lives.
class interruptible : detail::immovable
{
  public:
    interruptible() noexcept
    {
        goro_interruptible_begin();
    }

    ~interruptible()
    {
        goro_interruptible_end();
    }
};

} // namespace goro

#endif
