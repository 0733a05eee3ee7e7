// Goroutines with a result, and parallel loops.
#ifndef GORO_TASK_HPP
#define GORO_TASK_HPP

#include <goro/scope.hpp>
#include <goro/task.h>

#include <optional>

namespace goro
{

// A goroutine with a result, from async. Destroying it before get() cancels it and waits for it.
template <typename T> class task
{
    static_assert(!std::is_reference_v<T>, "return a pointer or a std::reference_wrapper");

  public:
    template <typename F, typename = std::enable_if_t<std::is_invocable_r_v<T, F &>>>
    explicit task(F fn) : state_(std::make_unique<state_with<F>>(std::move(fn)))
    {
        check(goro_task_start(&state_->handle, run, state_.get()));
    }

    task(task &&) noexcept = default;

    task &operator=(task other) noexcept
    {
        std::swap(state_, other.state_);
        return *this;
    }

    ~task()
    {
        cancel();
        if (state_)
            goro_task_join(state_->handle);
    }

    // Once: waits, and returns the result or throws the task's exception. If the caller's scope
    // ends first, so does the task's.
    T get()
    {
        if (!state_)
            throw std::system_error(EINVAL, std::generic_category(), "the task has no result");
        std::unique_ptr<state> ended = std::move(state_);
        goro_task_join(ended->handle);
        try {
            ended->failure.rethrow_if_any();
        } catch (const cancelled &) {
            throw_if_cancelled(); // the caller's own reason says more
            throw;
        }
        if constexpr (!std::is_void_v<T>)
            return std::move(*ended->result);
    }

    void cancel() noexcept
    {
        if (state_)
            goro_task_cancel(state_->handle);
    }

  private:
    struct state {
        virtual ~state() = default;
        virtual void compute() = 0;
        goro_task *handle = nullptr;
        std::optional<std::conditional_t<std::is_void_v<T>, bool, T>> result;
        detail::first_exception failure;
    };

    template <typename F> struct state_with : state {
        explicit state_with(F body) : fn(std::move(body))
        {
        }

        // The captures end with the goroutine, not with the handle.
        void compute() override
        {
            F body = std::move(fn);
            if constexpr (std::is_void_v<T>)
                body();
            else
                this->result.emplace(body());
        }

        F fn;
    };

    static void *run(void *arg) noexcept
    {
        auto *running = static_cast<state *>(arg);
        try {
            running->compute();
        } catch (...) {
            running->failure.offer(std::current_exception());
        }
        return nullptr;
    }

    std::unique_ptr<state> state_;
};

// Starts fn() as a goroutine in a scope of its own.
template <typename F> [[nodiscard]] task<std::invoke_result_t<F &>> async(F fn)
{
    return task<std::invoke_result_t<F &>>(std::move(fn));
}

// Calls fn(i) for each i below n, on any Ps, as goro_parallel_for. The first exception stops the
// loop and is thrown here.
template <typename F> void parallel_for(size_t n, F fn)
{
    detail::first_exception failure;
    auto range = [&](size_t begin, size_t end) {
        return detail::result_of_child(failure, [&] {
            for (size_t i = begin; i < end; i++)
                fn(i);
        });
    };
    auto call = [](size_t begin, size_t end, void *arg) {
        return (*static_cast<decltype(range) *>(arg))(begin, end);
    };
    int result = goro_parallel_for(n, call, &range);
    failure.rethrow_if_any();
    check(result);
}

} // namespace goro

#endif
