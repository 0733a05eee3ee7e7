/* Whether the calling goroutine is inside a callback that must return on the thread that made it.
 *
 * Every wait asks, so the answer must cost a few instructions a frame. The first time that a return
 * address is seen, its module's verdict and its frame's unwind rule are looked up and kept in a
 * hash table. From then on the walk only follows the rules. It is exact: it visits the frames that
 * are live, and no word that an earlier call left behind. */
#pragma once

#include "core/pin_reason.h"
#include "os/frame_rule.h"
#include "sched/run/modules.h"

/* What is known of one return address. A site is never freed, but is judged again after the
 * modules have changed. Its plain fields then change only if its module was unloaded, so nobody is
 * reading them. callbacks.c's lock guards the writes, but for that of final_caller. */
typedef struct Site {
    /* `pc` while a walk may simply follow the rule, otherwise 0. Written last, with release. */
    _Atomic uintptr_t passable_pc;
    /* A return address that it has been called from, with only goro's frames beyond; or 0. */
    _Atomic uintptr_t final_caller;
    FrameRule rule;
    struct Site *next;    /* in its bucket; fixed once published */
    uintptr_t pc;         /* fixed */
    _Atomic uint8_t kind; /* a CodeKind. Written after the plain fields, with release. */
    uint8_t shape;        /* a FrameShape */
} Site;

enum {
    SITE_BUCKETS = 4096
};

INTERNAL _Atomic(Site *) site_buckets[SITE_BUCKETS];

ALWAYS_INLINE _Atomic(Site *) *site_bucket(uintptr_t pc)
{
    return &site_buckets[pc / CALL_ALIGNMENT % SITE_BUCKETS];
}

/* NULL if no wait has met that address. */
static inline Site *find_site(uintptr_t pc)
{
    /* Acquire: pairs with the store in add_site. */
    Site *site = LOAD_ACQUIRE(site_bucket(pc));
    while (site && site->pc != pc)
        site = site->next;
    return site;
}

typedef struct Callback {
    PinReason reason;
    uintptr_t pc; /* in the innermost frame that gives the reason */
} Callback;

/* Inside the runtime. The reason is PIN_NONE if the goroutine may move. */
Callback callback_find(void);

/* callback_suspected, where a frame needs more than its rule. */
COLD bool callback_suspected_slowly(void);

/* Inside the runtime: whether callback_find would give a reason, or GORO_DEBUG=alwaysmove=1. */
ALWAYS_INLINE bool callback_suspected(void)
{
    for (Frame frame = CALLING_FRAME();;) {
        /* Acquire, twice: pairs with the stores in add_site and judge. */
        const Site *site = LOAD_ACQUIRE(site_bucket(frame.pc));
        for (;; site = site->next) {
            if (UNLIKELY(!site))
                return callback_suspected_slowly();
            if (LIKELY(LOAD_ACQUIRE(&site->passable_pc) == frame.pc))
                break;
        }
        frame = frame_caller(frame, &site->rule);
        if (frame.pc == LOAD_RELAXED(&site->final_caller))
            return false;
    }
}

/* Where the caller cannot be preempted: judges code by `table` from now on. Returns the table that
 * it replaces, which nobody reads any more. */
ModuleTable *callbacks_use_modules(ModuleTable *table);
