// Lambdas as goroutines.
#ifndef GORO_GOROUTINE_HPP
#define GORO_GOROUTINE_HPP

#include <goro/common.hpp>
#include <goro/goroutine.h>
#include <goro/sched.h>

#include <memory>
#include <type_traits>
#include <utility>

namespace goro
{

// As in goro_attr.
struct options {
    const char *name = nullptr;
    size_t stack_size = 0;
    unsigned flags = 0;
};

namespace detail
{

template <typename F>
inline constexpr bool returns_nothing = std::is_void_v<std::invoke_result_t<F &>>;

// Gives a callable to a new goroutine: by goro's own copy if bytes will do, else on the heap.
template <typename F> struct launch {
    static constexpr bool as_bytes =
        std::is_trivially_copyable_v<F> && alignof(F) <= alignof(std::max_align_t);

    static std::invoke_result_t<F &> run(void *arg) noexcept
    {
        std::unique_ptr<F> owner(as_bytes ? nullptr : static_cast<F *>(arg));
        return (*static_cast<F *>(arg))();
    }

    template <typename Spawn> static void start(F fn, const options &wanted, Spawn spawn)
    {
        goro_attr attr{};
        attr.name = wanted.name;
        attr.stack_size = wanted.stack_size;
        attr.flags = wanted.flags;
        if constexpr (as_bytes) {
            attr.arg_size = sizeof fn;
            check(spawn(std::addressof(fn), &attr));
        } else {
            auto owner = std::make_unique<F>(std::move(fn));
            check(spawn(owner.get(), &attr));
            static_cast<void>(owner.release());
        }
    }
};

} // namespace detail

// Starts fn() as a goroutine, outside every scope. An exception that leaves it ends the program.
template <typename F> void go(const options &wanted, F fn)
{
    static_assert(detail::returns_nothing<F>, "the result would be lost; goro::async keeps it");
    detail::launch<F>::start(std::move(fn), wanted, [](void *arg, const goro_attr *attr) {
        return goro_spawn(detail::launch<F>::run, arg, attr);
    });
}

template <typename F> void go(F fn)
{
    go(options{}, std::move(fn));
}

// As goro_main. Returns what fn does, or 0 if that is void, and throws what it throws.
template <typename F> int run(F fn)
{
    int result = 0;
    std::exception_ptr failure;
    auto body = [&]() noexcept {
        try {
            if constexpr (detail::returns_nothing<F>)
                fn();
            else
                result = fn();
        } catch (...) {
            failure = std::current_exception();
        }
    };
    check(goro_main([](void *arg) { return (*static_cast<decltype(body) *>(arg))(), 0; }, &body));
    if (failure)
        std::rethrow_exception(failure);
    return result;
}

inline void yield() noexcept
{
    goro_yield();
}

// goro_lock_thread, for as long as it lives.
class thread_lock : detail::immovable
{
  public:
    thread_lock() noexcept
    {
        goro_lock_thread();
    }

    ~thread_lock()
    {
        goro_unlock_thread();
    }
};

} // namespace goro

#endif
