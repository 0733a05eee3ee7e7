// What the tests of goro.hpp share.
#pragma once

#include "test.h"

#include <goro.hpp>

#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

using namespace std::chrono_literals;

// The exception that fn throws, which must be an E.
template <typename E, typename F> E thrown_by(F fn)
{
    try {
        fn();
    } catch (const E &exception) {
        return exception;
    }
    test_fail(__FILE__, __LINE__, "nothing was thrown");
}

template <typename F> std::string message_of(F fn)
{
    return thrown_by<std::runtime_error>(fn).what();
}

// Whether fn, in a scope that has expired, throws for that.
template <typename F> bool obeys_deadline(F fn)
{
    return thrown_by<goro::cancelled>([&] {
               goro::scope expired(0s);
               fn();
               test_fail(__FILE__, __LINE__, "it returned");
           })
        .timed_out();
}
