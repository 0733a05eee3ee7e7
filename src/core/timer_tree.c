#include "core/timer_tree.h"

static bool fires_before(const Timer *a, const Timer *b)
{
    if (LIKELY(a->deadline != b->deadline))
        return a->deadline < b->deadline;
    return (int32_t)(a->arrival - b->arrival) < 0;
}

static unsigned rank_of(const Timer *tree)
{
    return tree ? tree->rank : 0;
}

/* Puts the shorter path on the right. Returns whether the rank has changed. */
static bool rebalance(Timer *timer)
{
    Timer *right = timer->right;
    if (rank_of(timer->left) < rank_of(right)) {
        timer->right = timer->left;
        timer->left = right;
    }
    uint8_t old = timer->rank;
    timer->rank = (uint8_t)(rank_of(timer->right) + 1);
    return timer->rank != old;
}

/* Joins two trees by merging their rightmost paths. The caller sets the result's parent. */
static Timer *meld(Timer *a, Timer *b)
{
    if (!a || !b)
        return a ? a : b;
    Timer *root = fires_before(a, b) ? a : b;
    Timer *last = root;
    for (Timer *other = root == a ? b : a; other; last = last->right) {
        Timer *right = last->right;
        if (!right || fires_before(other, right)) {
            last->right = other;
            other->parent = last;
            other = right;
        }
    }
    while (last != root) {
        last = last->parent;
        rebalance(last);
    }
    return root;
}

/* Timers mostly come in order or in reverse. Either way they form a chain to the left, so that
 * adding and removing each touches only its neighbour. */
void timer_tree_add(TimerTree *tree, Timer *timer)
{
    Timer *previous = tree->newest;
    tree->newest = timer;
    timer->left = timer->right = NULL;
    timer->rank = 1;
    if (previous && !previous->left && fires_before(previous, timer)) {
        previous->left = timer;
        timer->parent = previous;
        return;
    }
    tree->root = meld(tree->root, timer);
    tree->root->parent = NULL;
}

void timer_tree_remove(TimerTree *tree, Timer *timer)
{
    if (tree->newest == timer)
        tree->newest = NULL;
    Timer *parent = timer->parent;
    Timer *rest = meld(timer->left, timer->right);
    if (rest)
        rest->parent = parent;
    *(!parent ? &tree->root : parent->left == timer ? &parent->left : &parent->right) = rest;
    while (parent && rebalance(parent))
        parent = parent->parent;
}
