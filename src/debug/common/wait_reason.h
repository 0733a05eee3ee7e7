#pragma once

#include "core/goroutine.h"

/* A few words, such as "chan receive"; Go's where it has them. */
const char *wait_reason_name(WaitReason reason);
