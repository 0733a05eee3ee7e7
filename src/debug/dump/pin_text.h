#pragma once

#include "core/pin_reason.h"
#include "debug/common/text.h"

/* Such as "pinned by a callback from libssl.so.3". `pc` is the thread's pin_pc. */
void text_pin(Text *text, PinReason reason, uintptr_t pc);
