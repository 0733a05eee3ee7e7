// Channels of any movable type.
#ifndef GORO_CHAN_HPP
#define GORO_CHAN_HPP

#include <goro/chan.h>
#include <goro/common.hpp>

#include <cstddef>
#include <cstring>
#include <iterator>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>

namespace goro
{

namespace detail
{

// A value as a C channel carries it: its bytes if they will do, otherwise a pointer to it.
template <typename T, bool = std::is_trivially_copyable_v<T>> class parcel : immovable
{
  public:
    static constexpr size_t size = sizeof(T);
    static constexpr void (*destructor)(void *) = nullptr;

    parcel() = default;

    explicit parcel(const T &value) noexcept
    {
        std::memcpy(bytes_, std::addressof(value), size);
    }

    void *data() noexcept
    {
        return bytes_;
    }

    T take() noexcept
    {
        return std::move(*std::launder(reinterpret_cast<T *>(bytes_)));
    }

    void sent() noexcept
    {
    }

  private:
    alignas(T) unsigned char bytes_[size];
};

template <typename T> class parcel<T, false> : immovable
{
  public:
    static constexpr size_t size = sizeof(T *);

    static void destructor(void *elem) noexcept
    {
        delete *static_cast<T **>(elem);
    }

    parcel() = default;

    explicit parcel(const T &value) : box_(new T(value))
    {
    }

    explicit parcel(T &&value) : box_(new T(std::move(value))), source_(std::addressof(value))
    {
    }

    // A value that was moved in and not sent goes back to where it came from.
    ~parcel()
    {
        if constexpr (std::is_nothrow_move_assignable_v<T>) {
            if (box_ && source_)
                *source_ = std::move(*box_);
        }
        delete box_;
    }

    void *data() noexcept
    {
        return &box_;
    }

    T take()
    {
        return std::move(*box_);
    }

    void sent() noexcept
    {
        box_ = nullptr;
    }

  private:
    T *box_ = nullptr;
    T *source_ = nullptr;
};

// Whether the value went; throws unless the send only found no room.
template <typename T> bool finish_send(parcel<T> &value, int result)
{
    if (result == -EAGAIN)
        return false;
    if (result == -EPIPE)
        throw closed_channel();
    check(result);
    value.sent();
    return true;
}

template <typename T> std::optional<T> finish_recv(parcel<T> &value, int result)
{
    if (result == -EAGAIN || result == -EPIPE)
        return std::nullopt;
    check(result);
    return std::optional<T>(std::in_place, value.take());
}

} // namespace detail

// A counted reference to a channel: copies share it, and the last one frees it, with any values
// that are left. A send that fails leaves its argument as it was, if moving a T back cannot throw.
template <typename T> class chan
{
    static_assert(std::is_move_constructible_v<T>, "a channel moves its values");

  public:
    using value_type = T;
    class iterator;

    chan() : chan(size_t{0})
    {
    }

    template <typename Integer, typename = std::enable_if_t<std::is_integral_v<Integer>>>
    explicit chan(Integer capacity)
        : ch_(goro_chan_new(detail::parcel<T>::size, static_cast<size_t>(capacity)))
    {
        if (!ch_)
            throw std::bad_alloc();
        goro_chan_set_destructor(ch_, detail::parcel<T>::destructor);
    }

    // No channel, as after a move. A select never chooses it, and any other transfer throws.
    chan(std::nullptr_t) noexcept
    {
    }

    // Adds a reference to a channel that C code has made for values of this type.
    static chan share(goro_chan *ch) noexcept
    {
        static_assert(std::is_trivially_copyable_v<T>, "C copies values as bytes");
        chan shared(nullptr);
        shared.ch_ = goro_chan_ref(ch);
        return shared;
    }

    chan(const chan &other) noexcept : ch_(goro_chan_ref(other.ch_))
    {
    }

    chan(chan &&other) noexcept : ch_(std::exchange(other.ch_, nullptr))
    {
    }

    chan &operator=(chan other) noexcept
    {
        std::swap(ch_, other.ch_);
        return *this;
    }

    ~chan()
    {
        goro_chan_unref(ch_);
    }

    // They wait for a receiver or for room, and throw closed_channel or cancelled.
    void send(const T &value) const
    {
        transfer(goro_chan_send, detail::parcel<T>(value));
    }

    void send(T &&value) const
    {
        transfer(goro_chan_send, detail::parcel<T>(std::move(value)));
    }

    // They return false instead of waiting.
    [[nodiscard]] bool try_send(const T &value) const
    {
        return transfer(goro_chan_try_send, detail::parcel<T>(value));
    }

    [[nodiscard]] bool try_send(T &&value) const
    {
        return transfer(goro_chan_try_send, detail::parcel<T>(std::move(value)));
    }

    // Waits for a value; empty once the channel is closed and drained. Throws cancelled.
    std::optional<T> recv() const
    {
        detail::parcel<T> value;
        return detail::finish_recv(value, goro_chan_recv(ch_, value.data()));
    }

    // Empty instead of waiting, too.
    std::optional<T> try_recv() const
    {
        detail::parcel<T> value;
        return detail::finish_recv(value, goro_chan_try_recv(ch_, value.data()));
    }

    // Returns false if it was closed already.
    bool close() const noexcept
    {
        return goro_chan_close(ch_) == 0;
    }

    size_t size() const noexcept
    {
        return goro_chan_len(ch_);
    }

    size_t capacity() const noexcept
    {
        return goro_chan_cap(ch_);
    }

    // A loop over a channel receives until it is closed and drained.
    iterator begin() const
    {
        return iterator(*this);
    }

    iterator end() const noexcept
    {
        return iterator();
    }

    explicit operator bool() const noexcept
    {
        return ch_ != nullptr;
    }

    goro_chan *native_handle() const noexcept
    {
        return ch_;
    }

  private:
    bool transfer(int (*call)(goro_chan *, const void *), detail::parcel<T> &&value) const
    {
        return detail::finish_send(value, call(ch_, value.data()));
    }

    goro_chan *ch_ = nullptr;
};

template <typename T> class chan<T>::iterator
{
  public:
    using iterator_category = std::input_iterator_tag;
    using value_type = T;
    using difference_type = std::ptrdiff_t;
    using pointer = T *;
    using reference = T &;

    iterator() = default;

    explicit iterator(const chan &source) : source_(&source), value_(source.recv())
    {
    }

    T &operator*() const
    {
        return *value_;
    }

    T *operator->() const
    {
        return std::addressof(*value_);
    }

    iterator &operator++()
    {
        value_.reset();
        if (std::optional<T> next = source_->recv())
            value_.emplace(std::move(*next));
        return *this;
    }

    void operator++(int)
    {
        ++*this;
    }

    // Only for comparing with end().
    bool operator==(const iterator &other) const noexcept
    {
        return value_.has_value() == other.value_.has_value();
    }

    bool operator!=(const iterator &other) const noexcept
    {
        return !(*this == other);
    }

  private:
    const chan *source_ = nullptr;
    mutable std::optional<T> value_;
};

} // namespace goro

#endif
