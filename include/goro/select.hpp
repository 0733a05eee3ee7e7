// select, with a handler for each case.
#ifndef GORO_SELECT_HPP
#define GORO_SELECT_HPP

#include <goro/chan.hpp>
#include <goro/select.h>

#include <algorithm>
#include <vector>

namespace goro
{

namespace detail
{

// Each kind of case has prepare(), which gives the C case, and finish(result) for the one chosen.

template <typename T, typename F> struct recv_case {
    goro_chan *ch;
    F handler;
    parcel<T> value{};

    goro_case prepare() noexcept
    {
        return GORO_RECV(ch, value.data());
    }

    void finish(int result)
    {
        handler(finish_recv(value, result));
    }
};

template <typename T, typename F> struct send_case {
    goro_chan *ch;
    F handler;
    std::optional<parcel<T>> value;

    template <typename Value>
    send_case(goro_chan *target, Value &&sent, F then)
        : ch(target), handler(std::move(then)), value(std::in_place, std::forward<Value>(sent))
    {
    }

    goro_case prepare() noexcept
    {
        return GORO_SEND(ch, value->data());
    }

    void finish(int result)
    {
        finish_send(*value, result);
        handler();
    }
};

template <typename F> struct fd_case {
    int fd;
    int events;
    F handler;

    goro_case prepare() noexcept
    {
        return GORO_FD(fd, events);
    }

    void finish(int result)
    {
        handler(check(result));
    }
};

template <typename F> struct timeout_case {
    int64_t timeout;
    F handler;

    goro_case prepare() noexcept
    {
        return goro_case{}; // never ready
    }

    void finish(int)
    {
        handler();
    }
};

template <typename Case> int64_t timeout_of(const Case &) noexcept
{
    return GORO_FOREVER;
}

template <typename F> int64_t timeout_of(const timeout_case<F> &timed) noexcept
{
    return timed.timeout;
}

// Before any handler runs, so that it finds the values that were not sent back in their places.
template <typename Case> void abandon(Case &) noexcept
{
}

template <typename T, typename F> void abandon(send_case<T, F> &unsent) noexcept
{
    unsent.value.reset();
}

} // namespace detail

// Cases are made in the call of select, and last only for that expression.

// Receives, and calls handler(std::optional<T>), which is empty if the channel is closed.
template <typename T, typename F> detail::recv_case<T, F> on_recv(const chan<T> &ch, F handler)
{
    return {ch.native_handle(), std::move(handler)};
}

// Sends, and calls handler(). If the channel is closed, select throws closed_channel. A value that
// is not sent stays with the caller, as after a failed chan::send.
template <typename T, typename F>
detail::send_case<T, F> on_send(const chan<T> &ch, const typename chan<T>::value_type &value,
                                F handler)
{
    return {ch.native_handle(), value, std::move(handler)};
}

template <typename T, typename F>
detail::send_case<T, F> on_send(const chan<T> &ch, typename chan<T>::value_type &&value, F handler)
{
    return {ch.native_handle(), std::move(value), std::move(handler)};
}

// Calls handler(int) with the events that are ready, as for poll.
template <typename F> detail::fd_case<F> on_fd(int fd, int events, F handler)
{
    return {fd, events, std::move(handler)};
}

// Calls handler() if no other case is ready in that time.
template <typename F> detail::timeout_case<F> on_timeout(duration timeout, F handler)
{
    return {timeout.count(), std::move(handler)};
}

// Go's default: calls handler() if no other case is ready now.
template <typename F> detail::timeout_case<F> otherwise(F handler)
{
    return {0, std::move(handler)};
}

// Carries out exactly one of the cases, as goro_select, and returns its index. Throws cancelled.
template <typename... Cases> size_t select(Cases &&...cases)
{
    static_assert(sizeof...(cases) > 0, "a select needs a case");
    goro_case prepared[] = {cases.prepare()...};
    const int64_t timeouts[] = {detail::timeout_of(cases)...};
    const int64_t *soonest = std::min_element(std::begin(timeouts), std::end(timeouts));
    int result = goro_select(prepared, sizeof...(cases), *soonest);
    auto chosen = static_cast<size_t>(result == -EAGAIN ? soonest - timeouts : check(result));

    size_t index = 0;
    ((index++ == chosen ? void() : detail::abandon(cases)), ...);
    index = 0;
    ((index++ == chosen ? cases.finish(prepared[chosen].result) : void()), ...);
    return chosen;
}

// Receives from whichever of any number of channels is ready first. Returns its index, and the
// value, which is empty if that channel is closed.
template <typename T>
std::pair<size_t, std::optional<T>> recv_any(const std::vector<chan<T>> &channels)
{
    detail::parcel<T> value;
    std::vector<goro_case> cases;
    cases.reserve(channels.size());
    for (const chan<T> &ch : channels)
        cases.push_back(GORO_RECV(ch.native_handle(), value.data()));
    auto chosen = static_cast<size_t>(check(goro_select(cases.data(), cases.size(), GORO_FOREVER)));
    return {chosen, detail::finish_recv(value, cases[chosen].result)};
}

} // namespace goro

#endif
