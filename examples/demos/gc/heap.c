#include "heap.h"

#include <goro.h>

#include <stdio.h>
#include <stdlib.h>

enum {
    CHUNKS = 256,
    CHUNK_NODES = 256,
    MAX_ROOTS = 4096,
    SPLIT_DEPTH = 4 /* each root gives the markers up to 2^4 subtrees to share */
};

typedef struct Chunk {
    Node nodes[CHUNK_NODES];
    Node *free; /* linked through `left`, as the last sweep found them */
} Chunk;

static Chunk chunks[CHUNKS];
static atomic_int chunks_taken; /* by the caches, since the last sweep */

/* Each P allocates from a list of its own, with no lock, under goro_proc_pin. */
static struct {
    _Alignas(64) Node *free;
} caches[GORO_PIN_IDS];

static const goro_local mutator_key = GORO_LOCAL_INIT(NULL);

/* These belong to whoever has stopped the world, and to its markers. */
static Node *subtrees[MAX_ROOTS << SPLIT_DEPTH];
static int subtree_count;
static atomic_int tasks_taken;
static atomic_long survivors;
static atomic_long collections;

static _Noreturn void fail(const char *message)
{
    (void)fprintf(stderr, "demo_gc: %s\n", message);
    _Exit(1);
}

/* Returns whether the caller is the one to trace the node's children. */
static bool claim(Node *node)
{
    return node && !atomic_exchange_explicit(&node->marked, true, memory_order_relaxed);
}

static void add_subtrees(Node *node, int depth)
{
    if (depth == 0 && node) {
        if (subtree_count == MAX_ROOTS << SPLIT_DEPTH)
            fail("too many roots");
        subtrees[subtree_count++] = node;
    } else if (claim(node)) {
        add_subtrees(node->left, depth - 1);
        add_subtrees(node->right, depth - 1);
    }
}

static void add_shadow_stack(uint64_t goroutine, void **value, void *arg)
{
    (void)goroutine, (void)arg;
    const Mutator *mutator = *value;
    for (const Frame *frame = mutator->top; frame; frame = frame->caller)
        add_subtrees(frame->node, SPLIT_DEPTH);
}

/* Every channel of this program carries nodes. Stacks and registers are not looked at. */
static void add_buffered(const goro_root *root, void *arg)
{
    (void)arg;
    Node *const *nodes = root->start;
    for (size_t i = 0; root->kind == GORO_ROOT_CHANNEL && i < root->size / sizeof(Node *); i++)
        add_subtrees(nodes[i], SPLIT_DEPTH);
}

static void trace(Node *node)
{
    for (; claim(node); node = node->right)
        trace(node->left);
}

static int take_task(void)
{
    return atomic_fetch_add_explicit(&tasks_taken, 1, memory_order_relaxed);
}

static void mark(int index, int count, void *arg)
{
    (void)index, (void)count, (void)arg;
    for (int task; (task = take_task()) < subtree_count;)
        trace(subtrees[task]);
}

static void sweep(int index, int count, void *arg)
{
    (void)arg;
    long live = 0;
    for (Chunk *chunk = chunks + CHUNKS * index / count;
         chunk < chunks + CHUNKS * (index + 1) / count; chunk++) {
        chunk->free = NULL;
        for (Node *node = chunk->nodes; node < chunk->nodes + CHUNK_NODES; node++) {
            if (atomic_load_explicit(&node->marked, memory_order_relaxed)) {
                atomic_store_explicit(&node->marked, false, memory_order_relaxed);
                live++;
            } else {
                *node = (Node){.left = chunk->free};
                chunk->free = node;
            }
        }
    }
    survivors += live;
}

static long collect_stopped(void)
{
    subtree_count = 0;
    tasks_taken = 0;
    survivors = 0;
    goro_visit_locals(&mutator_key, add_shadow_stack, NULL);
    goro_visit_roots(add_buffered, NULL);
    goro_run_markers(mark, NULL);
    goro_run_markers(sweep, NULL);
    /* The sweep has taken back what the caches held. Nobody is pinned during a stop. */
    for (int id = 0; id < GORO_PIN_IDS; id++)
        caches[id].free = NULL;
    chunks_taken = 0;
    collections++;
    return survivors;
}

long heap_collect(void)
{
    goro_stop_world();
    long live = collect_stopped();
    goro_start_world();
    return live;
}

/* Several goroutines may find the heap used up at once; the first one collects. */
static void make_room(void)
{
    goro_stop_world();
    bool full = chunks_taken >= CHUNKS && collect_stopped() == (long)CHUNKS * CHUNK_NODES;
    goro_start_world();
    if (full)
        fail("the heap is full");
}

static Node *take_chunk(void)
{
    for (int index; (index = chunks_taken++) < CHUNKS;) {
        if (chunks[index].free)
            return chunks[index].free;
    }
    return NULL;
}

void heap_allocate(Node **root)
{
    for (;; make_room()) {
        int id = goro_proc_pin();
        Node *node = caches[id].free ? caches[id].free : take_chunk();
        if (node) {
            caches[id].free = node->left;
            *node = (Node){.in_use = true};
            *root = node; /* now, since unpinning is a safe point */
        }
        goro_proc_unpin(id);
        if (node)
            return;
    }
}

int heap_setup(void)
{
    sweep(0, 1, NULL);
    int markers = goro_start_markers(0);
    if (markers < 0)
        fail("cannot start the markers");
    return markers;
}

void heap_enter(Mutator *self)
{
    *self = (Mutator){0};
    goro_safepoints_only(true);
    if (goro_local_set(&mutator_key, self) != 0)
        fail("out of memory");
}

void heap_leave(void)
{
    (void)goro_local_set(&mutator_key, NULL);
    goro_safepoints_only(false);
}

long heap_collections(void)
{
    return collections;
}
