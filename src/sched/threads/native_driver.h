#pragma once

#include "sched/state/driver.h"

/* The scheduler proper, as opposed to deterministic mode. */
INTERNAL const Driver native_driver;
