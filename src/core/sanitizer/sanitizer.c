#include "core/sanitizer/sanitizer.h"

#include "core/sanitizer/sanitizer_stack.h"
#include "os/sanitizer/tsan_thread.h"

/* Only its address matters. */
static const uint64_t all_descriptors;

/* Valgrind's other tools do not answer this, and should see the usual paths. */
static bool under_memcheck(void)
{
    char byte = 0;
    char validity;
    return VALGRIND_GET_VBITS(&byte, &validity, 1) == 1;
}

void sanitizer_setup(void)
{
    if (under_asan() || under_tsan() || under_memcheck())
        atomic_fetch_or_explicit(&observers, OBSERVER_SANITIZER, memory_order_relaxed);
    sanitizer_stack_setup();
}

static void observe_for_tsan(Event event, Goroutine *g)
{
    switch (event) {
    case EVENT_SPAWN:
        sanitizer_forget(g);
        sanitizer_release(NULL, g);
        break;
    case EVENT_EXIT:
        /* Its wait group, scope or call of goro_main. */
        if (g->owner.group)
            sanitizer_release(NULL, g->owner.group);
        tsan_destroy_fiber(tsan_swap_caller(NULL));
        g->sanitizer = NULL;
        break;
    case EVENT_WORLD_STOPPED:
        tsan_world_stopped();
        break;
    case EVENT_WORLD_STARTED:
        tsan_world_started();
        break;
    default:
        break;
    }
}

void sanitizer_observe(Event event, Goroutine *g)
{
    if (under_tsan()) {
        observe_for_tsan(event, g);
    } else if (event == EVENT_EXIT) {
        sanitizer_stack_end(g);
        /* A free record must not make a leak look reachable. */
        g->arg = NULL;
        g->wait_object = 0;
    }
}

bool sanitizer_watches_gate(void)
{
    return under_tsan();
}

void sanitizer_enter_runtime(Goroutine *self)
{
    self->sanitizer = tsan_enter_runtime();
}

void sanitizer_leave_runtime(Goroutine *self)
{
    tsan_leave_runtime(self->sanitizer);
}

void sanitizer_add_roots(const void *start, size_t size)
{
    if (under_asan())
        lsan_add_roots(start, size);
}

void sanitizer_acquire(const Goroutine *waiter, const void *address)
{
    if (under_tsan())
        tsan_apply(waiter ? waiter->sanitizer : tsan_caller(), tsan_acquire, address);
}

void sanitizer_release(const Goroutine *waiter, const void *address)
{
    if (under_tsan())
        tsan_apply(waiter ? waiter->sanitizer : tsan_caller(), tsan_release, address);
}

void sanitizer_forget(const void *address)
{
    if (under_tsan())
        tsan_forget(address, 0);
}

void sanitizer_read(const void *start, size_t size, uintptr_t pc)
{
    if (!start || !size)
        return;
    if (under_asan()) {
        asan_load(start, size);
    } else if (under_tsan()) {
        tsan_push_call(pc);
        tsan_read(start, size);
        tsan_pop_call();
    }
}

void sanitizer_write(const void *start, size_t size, uintptr_t pc)
{
    sanitizer_may_write(start, size);
    if (start && size && under_tsan()) {
        tsan_push_call(pc);
        tsan_write(start, size);
        tsan_pop_call();
    }
}

void sanitizer_may_write(const void *start, size_t size)
{
    if (start && size && under_asan())
        asan_store(start, size);
}

void sanitizer_sending(int fd)
{
    if (under_tsan()) {
        tsan_release(&all_descriptors);
        tsan_touch_descriptor(fd, true);
    }
}

void sanitizer_closing(int fd)
{
    sanitizer_sending(fd);
    if (under_tsan())
        tsan_forget_descriptor(fd);
}

void sanitizer_received(int fd)
{
    if (under_tsan()) {
        tsan_acquire(&all_descriptors);
        tsan_touch_descriptor(fd, false);
    }
}

void sanitizer_ignore_begin(void)
{
    if (under_tsan())
        tsan_ignore_accesses(__FILE__, __LINE__);
}

void sanitizer_ignore_end(void)
{
    if (under_tsan())
        tsan_heed_accesses(__FILE__, __LINE__);
}

void sanitizer_crash_begins(void)
{
    /* A stack may have overflowed inside ThreadSanitizer, with a lock of its fiber's held. */
    if (under_tsan() && tsan_runs_program())
        tsan_abandon_fiber();
    else
        sanitizer_ignore_begin();
}
