// Locks that work with the standard library's guards, and their kin.
#ifndef GORO_SYNC_HPP
#define GORO_SYNC_HPP

#include <goro/goroutine.hpp>
#include <goro/sync.h>

#include <mutex>

namespace goro
{

// For std::lock_guard, std::unique_lock and std::scoped_lock. A waiter takes no thread.
class mutex : detail::immovable
{
  public:
    void lock() noexcept
    {
        goro_mutex_lock(&mutex_);
    }

    bool try_lock() noexcept
    {
        return goro_mutex_trylock(&mutex_);
    }

    void unlock() noexcept
    {
        goro_mutex_unlock(&mutex_);
    }

    // As lock, but throws cancelled. Give the guard std::adopt_lock.
    void lock_cancellable()
    {
        check(goro_mutex_lock_cancellable(&mutex_));
    }

    goro_mutex *native_handle() noexcept
    {
        return &mutex_;
    }

  private:
    goro_mutex mutex_{};
};

// For std::shared_lock too.
class shared_mutex : detail::immovable
{
  public:
    void lock() noexcept
    {
        goro_rwmutex_lock(&mutex_);
    }

    bool try_lock() noexcept
    {
        return goro_rwmutex_trylock(&mutex_);
    }

    void unlock() noexcept
    {
        goro_rwmutex_unlock(&mutex_);
    }

    void lock_shared() noexcept
    {
        goro_rwmutex_rlock(&mutex_);
    }

    bool try_lock_shared() noexcept
    {
        return goro_rwmutex_tryrlock(&mutex_);
    }

    void unlock_shared() noexcept
    {
        goro_rwmutex_runlock(&mutex_);
    }

    // They throw cancelled.
    void lock_cancellable()
    {
        check(goro_rwmutex_lock_cancellable(&mutex_));
    }

    void lock_shared_cancellable()
    {
        check(goro_rwmutex_rlock_cancellable(&mutex_));
    }

    goro_rwmutex *native_handle() noexcept
    {
        return &mutex_;
    }

  private:
    goro_rwmutex mutex_{};
};

// As std::condition_variable, for goro::mutex. A scope's deadline takes the place of wait_for.
class condition_variable : detail::immovable
{
  public:
    // They throw cancelled, with the mutex held.
    void wait(std::unique_lock<mutex> &lock)
    {
        check(lock.owns_lock() ? goro_cond_wait(&cond_, lock.mutex()->native_handle()) : -EPERM);
    }

    template <typename Predicate> void wait(std::unique_lock<mutex> &lock, Predicate ready)
    {
        while (!ready())
            wait(lock);
    }

    void notify_one() noexcept
    {
        goro_cond_signal(&cond_);
    }

    void notify_all() noexcept
    {
        goro_cond_broadcast(&cond_);
    }

  private:
    goro_cond cond_{};
};

// A count of unfinished work. Unlike a scope, it does not wait in its destructor.
class wait_group : detail::immovable
{
  public:
    void add(int delta = 1) noexcept
    {
        goro_wg_add(&group_, delta);
    }

    void done() noexcept
    {
        goro_wg_done(&group_);
    }

    // As goro::go, and counts the goroutine until it has ended.
    template <typename F> void go(F fn)
    {
        static_assert(detail::returns_nothing<F>, "the result would be lost; goro::async keeps it");
        auto owner = std::make_unique<F>(std::move(fn));
        auto entry = [](void *arg) noexcept { (*std::unique_ptr<F>(static_cast<F *>(arg)))(); };
        check(goro_wg_go(&group_, entry, owner.get()));
        static_cast<void>(owner.release());
    }

    void wait() noexcept
    {
        goro_wg_wait(&group_);
    }

    // Throws cancelled; the work then goes on.
    void wait_cancellable()
    {
        check(goro_wg_wait_cancellable(&group_));
    }

  private:
    goro_wg group_{};
};

// A weighted semaphore, as goro_sem.
class semaphore : detail::immovable
{
  public:
    explicit constexpr semaphore(size_t size) noexcept : semaphore_{size, {}}
    {
    }

    // Throws cancelled.
    void acquire(size_t n = 1)
    {
        check(goro_sem_acquire(&semaphore_, n));
    }

    bool try_acquire(size_t n = 1) noexcept
    {
        return goro_sem_try_acquire(&semaphore_, n);
    }

    void release(size_t n = 1) noexcept
    {
        goro_sem_release(&semaphore_, n);
    }

    void resize(size_t size) noexcept
    {
        goro_sem_resize(&semaphore_, size);
    }

    // One unit, for std::lock_guard.
    void lock()
    {
        acquire();
    }

    void unlock() noexcept
    {
        release();
    }

  private:
    goro_sem semaphore_;
};

// As std::call_once, but a waiter takes no thread. If fn throws, the next call tries again.
class once : detail::immovable
{
  public:
    template <typename F> void call(F &&fn)
    {
        if (done_.load(std::memory_order_acquire)) // pairs with the store below
            return;
        std::lock_guard<mutex> guard(mutex_);
        if (done_.load(std::memory_order_relaxed))
            return;
        std::forward<F>(fn)();
        done_.store(true, std::memory_order_release);
    }

  private:
    mutex mutex_;
    std::atomic<bool> done_{false};
};

} // namespace goro

#endif
