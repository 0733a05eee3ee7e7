#include "sched/run/callbacks.h"

#include "base/settings.h"
#include "core/added_stack.h"
#include "core/lock.h"
#include "os/loader.h"
#include "os/memory.h"
#include "sched/run/exceptions.h"
#include "sched/run/lifecycle.h"

enum {
    SITES_PER_MAPPING = 1024
};

/* The lock guards every write to these, and every use of `modules`. */
static Lock lock;
_Atomic(Site *) site_buckets[SITE_BUCKETS];
static Site *unused_sites, *unused_sites_end;
static ModuleTable *modules;

static Site *add_site(uintptr_t pc)
{
    if (unused_sites == unused_sites_end) {
        Site *more = os_map(SITES_PER_MAPPING * sizeof *more);
        if (!more)
            return NULL;
        unused_sites = more;
        unused_sites_end = more + SITES_PER_MAPPING;
    }
    Site *site = unused_sites++;
    site->pc = pc;
    site->next = LOAD_RELAXED(site_bucket(pc));
    STORE_RELEASE(site_bucket(pc), site);
    return site;
}

static bool same_rule(const FrameRule *a, const FrameRule *b)
{
    return a->from_frame_pointer == b->from_frame_pointer && a->end == b->end &&
           a->return_address == b->return_address &&
           a->saved_frame_pointer == b->saved_frame_pointer && a->function == b->function;
}

static void judge(Site *site)
{
    const CodeRange *code = modules_find(modules, site->pc - 1);
    CodeKind kind = code ? code->kind : CODE_UNKNOWN;
    if (kind == CODE_MOVABLE || kind == CODE_LATE_CXX) {
        FrameRule rule = {0};
        FrameShape shape = os_frame_rule(&code->module, site->pc, &rule);
        if (shape != site->shape || !same_rule(&rule, &site->rule)) {
            site->shape = (uint8_t)shape;
            site->rule = rule;
        }
    }
    STORE_RELEASE(&site->kind, (uint8_t)kind);
    if (kind == CODE_MOVABLE && site->shape == FRAME_SIMPLE && !settings.always_move)
        STORE_RELEASE(&site->passable_pc, site->pc);
    if (kind == CODE_UNKNOWN)
        modules_note_unknown_code();
}

/* `spare` holds the answer if there is no memory to keep it in. */
static COLD Site *learn_site(uintptr_t pc, Site *spare, CodeKind *kind)
{
    lock_acquire(&lock, RANK_LEAF);
    Site *site = find_site(pc);
    if (!site)
        site = add_site(pc);
    if (!site) {
        *spare = (Site){.pc = pc};
        site = spare;
    }
    if (LOAD_RELAXED(&site->kind) == CODE_UNJUDGED)
        judge(site);
    *kind = LOAD_RELAXED(&site->kind);
    lock_release(&lock, RANK_LEAF);
    return site;
}

/* Returns the site, and sets *found if the frame there pins the goroutine. */
static Site *examine(uintptr_t pc, Site *spare, Callback *found)
{
    Site *site = find_site(pc);
    /* Acquire: pairs with the store in judge. */
    CodeKind kind = site ? LOAD_ACQUIRE(&site->kind) : CODE_UNJUDGED;
    if (kind == CODE_UNJUDGED)
        site = learn_site(pc, spare, &kind);
    if (kind == CODE_PER_THREAD)
        *found = (Callback){PIN_CALLBACK, pc - 1};
    else if (kind == CODE_UNKNOWN)
        *found = (Callback){PIN_UNKNOWN_CODE, pc - 1};
    else if (kind == CODE_OTHER_CXX ||
             (kind == CODE_LATE_CXX && !exceptions_are_followed(machine_current())))
        *found = (Callback){PIN_EXCEPTIONS, pc - 1};
    return site;
}

static bool frame_pins(uintptr_t pc, void *arg)
{
    Callback *found = arg;
    Site spare;
    (void)examine(pc, &spare, found);
    return found->reason != PIN_NONE;
}

/* Whether nothing but goro's own frames can lie beyond this one, whoever's stack it is on. */
static bool is_final(const Site *site)
{
    const GoroutineKind *kind = LOAD_RELAXED(&machine_current()->current)->kind;
    return os_code_is_goro(site->pc) &&
           (site->shape == FRAME_OUTERMOST || site->rule.function == (uintptr_t)goroutine_entry ||
            (kind && site->rule.function == (uintptr_t)kind->body));
}

/* Whether an overrun has left the frame pointer outside its stack. Only goro's frames cross over.
 */
static bool is_smashed(const Site *site, Frame frame)
{
    Stack *stack = LOAD_RELAXED(&machine_current()->current)->stack;
    return site->rule.from_frame_pointer && !os_code_is_goro(site->pc) &&
           stack_holding(stack, frame.fp) != stack_holding(stack, frame.sp);
}

NOINLINE Callback callback_find(void)
{
    Callback found = {PIN_NONE, 0};
    Site spare;
    Site *callee = NULL;
    for (Frame frame = CALLING_FRAME();;) {
        Site *site = examine(frame.pc, &spare, &found);
        if (found.reason != PIN_NONE)
            break;
        if (callee && !LOAD_RELAXED(&callee->final_caller) && is_final(site))
            STORE_RELAXED(&callee->final_caller, site->pc);
        if (site->shape == FRAME_COMPLEX)
            os_unwind_until(frame_pins, &found);
        if (site->shape != FRAME_SIMPLE || is_smashed(site, frame))
            break;
        frame = frame_caller(frame, &site->rule);
        callee = site;
    }
    return found;
}

bool callback_suspected_slowly(void)
{
    return settings.always_move || callback_find().reason != PIN_NONE;
}

ModuleTable *callbacks_use_modules(ModuleTable *table)
{
    lock_acquire(&lock, RANK_LEAF);
    ModuleTable *old = modules;
    modules = table;
    for (size_t i = 0; old && i < SITE_BUCKETS; i++) {
        for (Site *site = LOAD_RELAXED(&site_buckets[i]); site; site = site->next) {
            STORE_RELAXED(&site->passable_pc, 0);
            STORE_RELAXED(&site->kind, CODE_UNJUDGED);
        }
    }
    lock_release(&lock, RANK_LEAF);
    return old;
}
