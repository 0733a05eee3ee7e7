/* goro: goroutines, channels and network I/O for C. This header brings the whole C API. */
#ifndef GORO_H
#define GORO_H

#include <goro/chan.h>
#include <goro/collect.h>
#include <goro/common.h>
#include <goro/dump.h>
#include <goro/generator.h>
#include <goro/goroutine.h>
#include <goro/interruptible.h>
#include <goro/io.h>
#include <goro/labels.h>
#include <goro/libraries.h>
#include <goro/local.h>
#include <goro/message.h>
#include <goro/net.h>
#include <goro/poll.h>
#include <goro/process.h>
#include <goro/profile.h>
#include <goro/reader.h>
#include <goro/sched.h>
#include <goro/scope.h>
#include <goro/select.h>
#include <goro/signal.h>
#include <goro/stack.h>
#include <goro/stats.h>
#include <goro/stream.h>
#include <goro/sync.h>
#include <goro/task.h>
#include <goro/time.h>
#include <goro/trace.h>
#include <goro/version.h>

#endif
