#include "sched/run/exceptions.h"

#include "base/fork.h"

typedef ExceptionState *StateGetter(void);

/* Present only in a program that began with a C++ runtime. */
StateGetter linked_getter __asm__("__cxa_get_globals") __attribute__((weak));
void linked_personality(void) __asm__("__gxx_personality_v0") __attribute__((weak));

/* Each is set once. */
SURVIVES_FORK static _Atomic(StateGetter *) late_getter;
SURVIVES_FORK static _Atomic uintptr_t late_personality;

void exceptions_consider_runtime(const ElfImage *image)
{
    if (linked_getter || exceptions_came_late())
        return;
    uintptr_t getter = elf_export(image, "__cxa_get_globals");
    if (!getter)
        return;
    STORE_RELAXED(&late_personality, elf_export(image, "__gxx_personality_v0"));
    /* Release: pairs with the load in exceptions_catch_up. */
    STORE_RELEASE(&late_getter, (StateGetter *)getter);
}

uintptr_t exceptions_personality(void)
{
    return linked_getter ? (uintptr_t)linked_personality : LOAD_RELAXED(&late_personality);
}

bool exceptions_came_late(void)
{
    return LOAD_RELAXED(&late_getter) != NULL;
}

void exceptions_catch_up(Machine *m)
{
    StateGetter *getter = LOAD_ACQUIRE(&late_getter);
    if (!getter || exceptions_are_followed(m))
        return;
    m->exceptions = getter();
    if (m->placeholder_exceptions.caught || m->placeholder_exceptions.uncaught)
        *m->exceptions = m->placeholder_exceptions;
    m->placeholder_exceptions = (ExceptionState){0};
}
