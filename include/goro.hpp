// goro for C++17. This header brings the whole C++ API, and the C one; see docs/guide/cxx.md.
#ifndef GORO_HPP
#define GORO_HPP

#include <goro.h>
#include <goro/chan.hpp>
#include <goro/common.hpp>
#include <goro/goroutine.hpp>
#include <goro/scope.hpp>
#include <goro/select.hpp>
#include <goro/sync.hpp>
#include <goro/task.hpp>
#include <goro/time.hpp>

#endif
