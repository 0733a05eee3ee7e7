#pragma once

#include "core/observe.h"

void blocking_profile_observe(Event event, Goroutine *g, int value);
