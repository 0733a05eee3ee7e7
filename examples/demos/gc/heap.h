/* A precise, parallel mark-and-sweep collector of tree nodes.
 *
 * It never guesses: a node lives only if it can be reached from a Frame or from a channel's buffer.
 * In return, a goroutine that uses the heap keeps its nodes in a Frame whenever it calls goro or
 * heap_allocate. In between it may hold them anywhere, since no collection can start. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

typedef struct Node {
    struct Node *left, *right;
    bool in_use;
    atomic_bool marked;
} Node;

/* A function's roots. A goroutine's frames are linked into a shadow stack. */
typedef struct Frame {
    struct Frame *caller;
    Node *node;
} Frame;

/* What a goroutine needs to use the heap. It lies on the goroutine's stack. */
typedef struct Mutator {
    Frame *top;
} Mutator;

/* Returns how many threads will mark. */
int heap_setup(void);

void heap_enter(Mutator *self);
void heap_leave(void);

/* Stores a new node in *root, which is in a Frame or in a reachable node. */
void heap_allocate(Node **root);

/* Returns how many nodes survived. */
long heap_collect(void);
long heap_collections(void);
