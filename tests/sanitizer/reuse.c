/* Right programs, in which unrelated goroutines take turns at stacks, records, threads and locks of
 * the sanitizer's own, and some are left parked or running at exit with memory that only they
 * know of. */
#include "program.h"

#include <setjmp.h>

static _Thread_local volatile int per_thread;
static goro_local key = GORO_LOCAL_INIT(free);

typedef struct Argument {
    int number;
    char *block;
} Argument;

static NOINLINE void fill(char *buffer, size_t size)
{
    memset(buffer, 1, size);
    __asm__ volatile("" : : "r"(buffer) : "memory");
}

static NOINLINE void use_thread(void)
{
    per_thread++;
    errno = 0;
    MUST(chdir("") < 0 && errno == ENOENT);
}

static void use_everything(void *copy)
{
    char buffer[3000];
    ((Argument *)copy)->number++;
    fill(buffer, sizeof buffer);
    use_thread();
    goro_yield();
    use_thread();
    MUST(strcmp(goro_label_get("kind"), "worker") == 0);
    MUST(goro_local_set(&key, malloc(1)) == 0);
    MUST(buffer[sizeof buffer - 1] == 1);
}

static void stacks_and_threads(void)
{
    for (int round = 0; round < 10; round++) {
        MUST(goro_label_set("kind", "worker") == 0);
        goro_attr attr = {.arg_size = sizeof(Argument), .name = round % 2 ? "named" : NULL};
        for (int i = 0; i < 10; i++)
            MUST(goro_spawn(use_everything, &(Argument){.number = i}, &attr) == 0);
        MUST(goro_label_set("kind", NULL) == 0);
        await_calm();
    }
}

static NOINLINE _Noreturn void jump_from_depth(jmp_buf target)
{
    char buffer[100];
    fill(buffer, sizeof buffer);
    goro_yield();
    longjmp(target, 1);
}

/* AddressSanitizer cleans up after longjmp only on a stack whose bounds it knows. */
static void jumps(void)
{
    jmp_buf target;
    if (setjmp(target) == 0)
        jump_from_depth(target);
    use_thread();
    char buffer[3000];
    fill(buffer, sizeof buffer);
}

static void send_and_let_go(void *ch)
{
    char message[100] = "text";
    MUST(goro_chan_send(ch, message) == 0);
    goro_chan_unref(ch);
}

static void last_holder_frees_channel(void)
{
    for (size_t capacity = 0; capacity < 4; capacity++) {
        goro_chan *ch = goro_chan_new(100, capacity);
        for (int i = 0; i < 4; i++)
            MUST(goro_go(send_and_let_go, goro_chan_ref(ch)) == 0);
        for (size_t i = capacity; i < 4; i++)
            MUST(goro_chan_recv(ch, NULL) == 0);
        goro_chan_unref(ch);
        await_calm();
    }
}

static atomic_bool enough;

static void spin_on_atomic(void *unused)
{
    (void)unused;
    while (!atomic_load(&enough)) {
    }
}

static void spin_on_malloc(void *unused)
{
    (void)unused;
    while (!atomic_load(&enough)) {
        char *block = malloc(1000);
        fill(block, 1000);
        free(block);
    }
}

/* Under ThreadSanitizer, next to no signal finds this loop in its own code. */
static void spin_on_memory(void *stop)
{
    while (!*(volatile bool *)stop) {
    }
}

static void preemption(void)
{
    static volatile bool stop;
    int procs = goro_maxprocs(1);
    goro_wg wg = {0};
    MUST(goro_wg_go(&wg, spin_on_atomic, NULL) == 0);
    MUST(goro_wg_go(&wg, spin_on_malloc, NULL) == 0);
    MUST(goro_wg_go(&wg, spin_on_memory, (bool *)&stop) == 0);
    for (int i = 0; i < 10; i++) {
        MUST(goro_sleep(5 * GORO_MS) == 0);
        goro_stop_world();
        stop = i == 9;
        goro_start_world();
    }
    atomic_store(&enough, true);
    goro_wg_wait(&wg);
    goro_maxprocs(procs);
}

/* NOLINTBEGIN(clang-analyzer-unix.Malloc): the blocks are held until exit */

static void hold_in_register(void *unused)
{
    (void)unused;
    char *block = malloc(11);
    fill(block, 11);
    (void)goro_sleep(GORO_FOREVER);
    free(block);
}

static void hold_everywhere(void *copy)
{
    (void)copy;
    Argument on_stack = {.block = malloc(12)};
    fill((char *)&on_stack.number, sizeof on_stack.number);
    MUST(goro_local_set(&key, malloc(13)) == 0 && goro_label_set("kind", "holder") == 0);
    (void)goro_sleep(GORO_FOREVER);
    free(on_stack.block);
}

static void store_block(void *place)
{
    *(char **)place = malloc(14);
}

static void hold_what_comes_while_parked(void *unused)
{
    (void)unused;
    char *block = NULL;
    MUST(goro_after_func(0, store_block, &block, NULL) == 0);
    (void)goro_sleep(GORO_FOREVER);
}

static void parked_at_exit(void)
{
    goro_attr attr = {.arg_size = sizeof(Argument), .name = "holder"};
    MUST(goro_go(hold_in_register, NULL) == 0);
    MUST(goro_spawn(hold_everywhere, &(Argument){.block = malloc(15)}, &attr) == 0);
    MUST(goro_go(hold_what_comes_while_parked, NULL) == 0);
    MUST(goro_after_func(3600 * GORO_SEC, free, malloc(16), NULL) == 0);
    MUST(goro_sleep(GORO_MS) == 0);
    await_calm();
}

static void jump_from_added_stack(void *target)
{
    jump_from_depth(*(jmp_buf *)target);
}

static NOINLINE void jump_over_two_stacks(jmp_buf *target)
{
    char buffer[200];
    fill(buffer, sizeof buffer);
    MUST(goro_call_with_stack(0, jump_from_added_stack, target) == 0);
}

static void use_some_stack(void *unused)
{
    (void)unused;
    char buffer[3000];
    fill(buffer, sizeof buffer);
    goro_yield();
}

static void generate_for_ever(goro_generator *generator, void *unused)
{
    char *block = malloc(18);
    do
        MUST(goro_call_with_stack(0, use_some_stack, unused) == 0);
    while (goro_generator_yield(generator, NULL) == 0);
    free(block);
}

static void cross_every_way(void *generator)
{
    jmp_buf target;
    if (!setjmp(target))
        jump_over_two_stacks(&target);
    use_some_stack(NULL);
    MUST(goro_call_on_thread_stack(use_some_stack, NULL) == 0);
    MUST(goro_generator_next(generator, NULL) == 0);
}

static void hold_below_an_added_stack(void *unused)
{
    char *volatile block = malloc(19);
    MUST(goro_call_with_stack(0, hold_in_register, unused) == 0);
    free(block);
}

/* Suspended at exit, with a block that only its stack knows of. */
static goro_generator *volatile kept_generator;

static void added_stacks(void)
{
    kept_generator = goro_generator_new(generate_for_ever, NULL, 0, 0);
    for (int round = 0; round < 10; round++) {
        goro_wg done = {0};
        MUST(goro_wg_go(&done, cross_every_way, kept_generator) == 0);
        goro_wg_wait(&done);
    }
    MUST(goro_go(hold_below_an_added_stack, NULL) == 0);
    await_calm();
}

static void exit_from_goroutine(void)
{
    if (getenv("EXIT_FROM_GOROUTINE"))
        exit(0);
}

/* NOLINTEND(clang-analyzer-unix.Malloc) */

int main(int argc, char **argv)
{
    static Case cases[] = {CASE(exit_from_goroutine),
                           CASE(stacks_and_threads),
                           CASE(jumps),
                           CASE(last_holder_frees_channel),
                           CASE(preemption),
                           CASE(parked_at_exit),
                           CASE(added_stacks)};
    Argument on_threads_stack = {.block = malloc(17)};
    fill((char *)&on_threads_stack.number, sizeof on_threads_stack.number);
    int result = run_cases(cases, COUNT_OF(cases), argc, argv);
    free(on_threads_stack.block);
    return result;
}
