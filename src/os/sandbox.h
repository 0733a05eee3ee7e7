#pragma once

#include "base/compiler.h"

/* Whether the calling thread has a seccomp filter. Nothing tells what a filter does with a call,
 * and systemd's kill the process, so a call that a service may not expect is then not tried. */
bool os_calls_are_filtered(void);
