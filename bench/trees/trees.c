/* Binary trees, as in the Benchmarks Game, on Boehm's collector. It is built twice: with a
 * goroutine for each task, and under WITH_PTHREADS with a thread for each.
 *
 *     trees DEPTH TASKS PARKED
 *
 * TASKS share the trees of each depth, while PARKED others only wait. */
#ifdef WITH_PTHREADS
#define GC_THREADS
#include <gc/gc.h>
#include <pthread.h>
#include <semaphore.h>
#else
#include <goro.h>
#include <goro/gc.h>
#endif

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

typedef struct Node {
    struct Node *left, *right;
} Node;

enum {
    MIN_DEPTH = 4
};

static int max_depth, tasks, parked;
static atomic_long total_nodes;

static void require(int condition)
{
    if (!condition)
        abort();
}

static Node *new_tree(int depth)
{
    Node *node = GC_MALLOC(sizeof *node);
    require(node != NULL);
    if (depth > 0) {
        node->left = new_tree(depth - 1);
        node->right = new_tree(depth - 1);
    }
    return node;
}

static long count_nodes(const Node *node)
{
    return node->left ? 1 + count_nodes(node->left) + count_nodes(node->right) : 1;
}

static void make_trees(void *arg)
{
    (void)arg;
    long nodes = 0;
    for (int depth = MIN_DEPTH; depth <= max_depth; depth += 2) {
        for (long i = 0; i < (1L << (max_depth - depth + MIN_DEPTH)) / tasks; i++)
            nodes += count_nodes(new_tree(depth));
    }
    total_nodes += nodes;
}

#ifdef WITH_PTHREADS

static sem_t never;

static void *make_trees_on_thread(void *arg)
{
    make_trees(arg);
    return NULL;
}

static void *park(void *arg)
{
    while (sem_wait(&never) != 0) {
    }
    return arg;
}

static void set_up(void)
{
    GC_INIT();
    sem_init(&never, 0, 0);
    pthread_t thread;
    for (int i = 0; i < parked; i++)
        require(pthread_create(&thread, NULL, park, NULL) == 0);
}

static void run_tasks(void)
{
    pthread_t *threads = calloc((size_t)tasks, sizeof *threads);
    require(threads != NULL);
    for (int i = 0; i < tasks; i++)
        require(pthread_create(&threads[i], NULL, make_trees_on_thread, NULL) == 0);
    for (int i = 0; i < tasks; i++)
        pthread_join(threads[i], NULL);
    free(threads);
}

#else

static goro_wg never, all_parked;

static void park(void *arg)
{
    (void)arg;
    goro_wg_done(&all_parked);
    goro_wg_wait(&never);
}

static void set_up(void)
{
    require(goro_gc_init() == 0);
    goro_wg_add(&never, 1);
    goro_wg_add(&all_parked, parked);
    for (int i = 0; i < parked; i++)
        require(goro_go(park, NULL) == 0);
    goro_wg_wait(&all_parked);
}

static void run_tasks(void)
{
    goro_wg done = {0};
    for (int i = 0; i < tasks; i++)
        require(goro_wg_go(&done, make_trees, NULL) == 0);
    goro_wg_wait(&done);
}

#endif

static double seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static int number(const char *text)
{
    char *end;
    long value = strtol(text, &end, 10);
    return *text && !*end && value <= 1000000 ? (int)value : -1;
}

int main(int argc, char **argv)
{
    if (argc != 4 || (max_depth = number(argv[1])) < MIN_DEPTH || max_depth > 25 ||
        (tasks = number(argv[2])) < 1 || (parked = number(argv[3])) < 0) {
        (void)fputs("usage: trees DEPTH TASKS PARKED   with a depth from 4 to 25\n", stderr);
        return 2;
    }
    set_up();
    double start = seconds();
    const Node *lasting = new_tree(max_depth);
    run_tasks();
    total_nodes += count_nodes(lasting);
    printf("%ld nodes, %lu collections, %.2f s\n", (long)total_nodes, (unsigned long)GC_get_gc_no(),
           seconds() - start);
    return 0;
}
