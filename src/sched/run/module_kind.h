/* Whether a goroutine may change threads with a module's frames on its stack. */
#pragma once

#include "os/elf.h"

typedef enum CodeKind {
    CODE_UNJUDGED,
    CODE_MOVABLE,
    CODE_LATE_CXX,   /* movable, from a thread that has found the C++ runtime's state */
    CODE_OTHER_CXX,  /* it uses a second C++ runtime, whose state goro does not follow */
    CODE_PER_THREAD, /* it has state that belongs to a thread */
    CODE_UNKNOWN,    /* in no module that goro knows */
} CodeKind;

CodeKind module_kind(const ElfImage *image);

/* Whether it imports one of goro's functions, or has goro linked into it. */
bool module_calls_goro(const ElfImage *image);

/* See goro_declare_movable. Returns 0, -EINVAL or -ENOMEM. */
int module_declare_movable(const char *name);
