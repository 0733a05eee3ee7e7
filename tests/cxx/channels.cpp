#include "support.hpp"

#include <unistd.h>

using Owned = std::unique_ptr<int>;

TEST(strings_arrive_whole_and_in_order)
{
    goro::chan<std::string> lines;
    goro::go([lines] {
        for (size_t i = 0; i < 100; i++)
            lines.send(std::string(i, 'x'));
        CHECK(lines.close());
    });
    size_t count = 0;
    for (const std::string &line : lines)
        CHECK(line == std::string(count++, 'x'));
    CHECK_EQ(count, 100);
    CHECK(!lines.recv() && !lines.close());
}

TEST_ONCE(values_need_only_be_movable)
{
    struct alignas(64) Plain { // no default constructor, and no assignment
        explicit Plain(int number) : value(number)
        {
        }
        const int value;
    };
    goro::chan<Plain> plain(2);
    plain.send(Plain(1));
    plain.send(Plain(2));
    plain.close();
    int sum = 0;
    for (Plain &each : plain)
        sum += each.value;
    CHECK_EQ(sum, 3);

    goro::chan<goro::chan<Owned>> nested(1);
    goro::chan<Owned> inner(1);
    nested.send(inner);
    nested.recv()->send(std::make_unique<int>(7));
    CHECK_EQ(inner.size(), inner.capacity());
    CHECK_EQ(**inner.try_recv(), 7);
    CHECK(!inner.try_recv());
}

TEST_ONCE(the_last_reference_destroys_what_is_left)
{
    auto value = std::make_shared<int>();
    goro::chan<std::shared_ptr<int>> first(2);
    first.send(value);
    first.send(value);
    auto second = first;
    first = nullptr;
    CHECK_EQ(value.use_count(), 3);
    second = nullptr;
    CHECK_EQ(value.use_count(), 1);
}

TEST_ONCE(a_failed_send_leaves_the_value)
{
    goro::chan<Owned> ch;
    Owned value = std::make_unique<int>(7);
    CHECK(!ch.try_send(std::move(value)));
    CHECK(obeys_deadline([&] { ch.send(std::move(value)); }));
    ch.close();
    thrown_by<goro::closed_channel>([&] { ch.send(std::move(value)); });
    CHECK_EQ(*value, 7);
}

TEST_ONCE(misuse_throws)
{
    goro::chan<int> none = nullptr;
    CHECK_EQ(thrown_by<std::system_error>([&] { none.recv(); }).code().value(), EINVAL);
    thrown_by<std::bad_alloc>([] { goro::chan<int> negative(-1); });
    CHECK_EQ(thrown_by<std::system_error>([] { goro::ticker never(0s); }).code().value(), EINVAL);
}

static void unexpected()
{
    test_fail(__FILE__, __LINE__, "the wrong case ran");
}

TEST(select_runs_exactly_one_case)
{
    goro::chan<std::string> words(1);
    goro::chan<Owned> full, none = nullptr;
    Owned value = std::make_unique<int>(7);
    words.send("word");
    size_t chosen = goro::select(goro::on_send(full, std::move(value), unexpected),
                                 goro::on_recv(none, [](auto) { unexpected(); }),
                                 goro::on_recv(words, [&](std::optional<std::string> word) {
                                     CHECK(word == "word");
                                     CHECK_EQ(*value, 7);
                                 }));
    CHECK_EQ(chosen, 2);

    auto receiver = goro::async([full] { return **full.recv(); });
    CHECK_EQ(goro::select(goro::on_send(full, std::move(value), [] {}),
                          goro::on_timeout(1h, unexpected)),
             0);
    CHECK(!value);
    CHECK_EQ(receiver.get(), 7);
}

TEST_ONCE(select_reports_timeouts_closing_and_descriptors)
{
    goro::chan<int> ch;
    auto never = [](auto) { unexpected(); };
    CHECK_EQ(goro::select(goro::on_recv(ch, never), goro::otherwise([] {})), 1);
    CHECK_EQ(goro::select(goro::on_timeout(1h, unexpected), goro::on_recv(ch, never),
                          goro::on_timeout(1ms, [] {})),
             2);
    CHECK(obeys_deadline([&] { goro::select(goro::on_recv(ch, never)); }));

    int ends[2];
    CHECK_EQ(pipe(ends), 0);
    int ready = 0;
    goro::select(goro::on_fd(ends[1], POLLOUT, [&](int events) { ready = events; }),
                 goro::on_fd(ends[0], POLLIN, never));
    CHECK_EQ(ready, POLLOUT);

    ch.close();
    CHECK_EQ(goro::select(goro::on_recv(ch, [](std::optional<int> value) { CHECK(!value); })), 0);
    thrown_by<goro::closed_channel>([&] { goro::select(goro::on_send(ch, 1, unexpected)); });
}

TEST(any_number_of_channels)
{
    std::vector<goro::chan<std::string>> channels(40);
    goro::go([ch = channels[33]] { ch.send("here"); });
    auto [index, value] = goro::recv_any(channels);
    CHECK(index == 33 && value == "here");
}

TEST_ONCE(timers_send_the_time)
{
    auto start = goro::clock::now();
    goro::timer timer(1h);
    CHECK(timer.reset(1ms));
    CHECK(*timer.channel().recv() >= start + 1ms);
    CHECK(!timer.stop());

    goro::ticker ticker(0.001s);
    auto tick = *ticker.channel().recv();
    CHECK(*ticker.channel().recv() > tick);
    goro::sleep_until(tick + 3ms);
    CHECK(goro::clock::now() >= tick + 3ms);
}

static_assert(goro::duration(std::chrono::hours::max()).count() == GORO_FOREVER);
static_assert(goro::duration(std::chrono::hours::min()).count() == 0);
static_assert(goro::duration(goro::forever).count() == GORO_FOREVER);
static_assert(goro::duration(std::chrono::duration<int, std::pico>(1)).count() == 1);
