/* Goroutines build trees on the collected heap of heap.h, and pass them through a channel to others
 * that check them.
 *
 * Those stop at safe points. One more loops for ever and calls nothing, so it takes a signal to
 * stop it: with GORO_DEBUG=asyncpreemptoff=1 the first collection hangs, as in Go before 1.14. */
#include "heap.h"

#include <goro.h>

#include <stdio.h>

enum {
    BUILDERS = 4,
    CHECKERS = 2,
    TREES_EACH = 200,
    DEPTH = 8,
    LASTING_DEPTH = 13
};

static goro_chan *trees;
static atomic_long intact_trees;
static atomic_ulong loops;

static long nodes_at_depth(int depth)
{
    return (2L << depth) - 1;
}

/* From the top down, so that each new node is reachable from the root at once. */
static void build(Node **root, int depth)
{
    heap_allocate(root);
    if (depth > 0) {
        build(&(*root)->left, depth - 1);
        build(&(*root)->right, depth - 1);
    }
}

/* Leaves out what has been freed. */
static long count_nodes(const Node *node)
{
    goro_safepoint();
    return node && node->in_use ? 1 + count_nodes(node->left) + count_nodes(node->right) : 0;
}

static void build_trees(void *arg)
{
    (void)arg;
    Mutator self;
    heap_enter(&self);
    Frame frame = {.caller = self.top};
    self.top = &frame;
    for (int i = 0; i < TREES_EACH; i++) {
        build(&frame.node, DEPTH);
        goro_chan_send(trees, &frame.node);
    }
    heap_leave();
}

static void check_trees(void *arg)
{
    (void)arg;
    Mutator self;
    heap_enter(&self);
    Frame frame = {.caller = self.top};
    self.top = &frame;
    while (goro_chan_recv(trees, &frame.node) == 0)
        intact_trees += count_nodes(frame.node) == nodes_at_depth(DEPTH);
    heap_leave();
}

static void loop_for_ever(void *arg)
{
    (void)arg;
    for (;;)
        atomic_store_explicit(&loops, loops + 1, memory_order_relaxed);
}

static bool pass_trees(void)
{
    trees = goro_chan_new(sizeof(Node *), 16);
    goro_wg builders = {0}, checkers = {0};
    bool started = trees != NULL;
    for (int i = 0; started && i < BUILDERS; i++)
        started = goro_wg_go(&builders, build_trees, NULL) == 0;
    for (int i = 0; started && i < CHECKERS; i++)
        started = goro_wg_go(&checkers, check_trees, NULL) == 0;
    if (!started)
        return false;
    goro_wg_wait(&builders);
    goro_chan_close(trees);
    goro_wg_wait(&checkers);
    goro_chan_unref(trees);
    return true;
}

static int run(void *arg)
{
    (void)arg;
    printf("Starting an endless loop, and a collector with %d markers.\n", heap_setup());
    (void)fflush(stdout);
    if (goro_go(loop_for_ever, NULL) != 0)
        return 1;
    while (loops == 0)
        goro_yield();

    Mutator self;
    heap_enter(&self);
    Frame frame = {.caller = self.top};
    self.top = &frame;
    build(&frame.node, LASTING_DEPTH);
    bool passed = pass_trees();
    long survivors = heap_collect();
    long reachable = count_nodes(frame.node);
    heap_leave();

    printf("%ld of %d trees came through %ld collections intact.\n", (long)intact_trees,
           BUILDERS * TREES_EACH, heap_collections());
    printf("%ld nodes are reachable, and the collector kept %ld.\n", reachable, survivors);
    return !(passed && intact_trees == (long)BUILDERS * TREES_EACH && survivors == reachable &&
             reachable == nodes_at_depth(LASTING_DEPTH));
}

int main(void)
{
    return goro_main(run, NULL);
}
