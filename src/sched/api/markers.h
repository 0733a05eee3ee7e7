/* The threads of goro_start_markers. */
#pragma once

#include "base/compiler.h"

bool marker_owns_thread(int tid);
