/* goro_visit_roots shows what goro holds outside stacks, no longer than it holds it, and a visitor
 * may rewrite it. */
#include "support.h"

#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/syscall.h>

#define UNCHECKED __attribute__((no_sanitize("address", "thread")))

typedef struct Search {
    goro_root_kind kind;
    uintptr_t value;
    uintptr_t replacement; /* 0: none */
    int found;
    uint64_t goroutine; /* of the last find */
} Search;

UNCHECKED static void search_root(const goro_root *root, void *arg)
{
    Search *search = arg;
    CHECK_EQ((uintptr_t)root->start % sizeof(void *), 0);
    uintptr_t *words = (uintptr_t *)root->start;
    for (size_t i = 0; root->kind == search->kind && i < root->size / sizeof *words; i++) {
        if (words[i] != search->value)
            continue;
        search->found++;
        search->goroutine = root->goroutine;
        if (search->replacement)
            words[i] = search->replacement;
    }
}

static Search run_search(Search search)
{
    goro_stop_world();
    CHECK_EQ(goro_visit_roots(search_root, &search), 0);
    goro_start_world();
    return search;
}

static int count_of(goro_root_kind kind, uintptr_t value)
{
    return run_search((Search){.kind = kind, .value = value}).found;
}

static void move(goro_root_kind kind, uintptr_t from, uintptr_t to)
{
    CHECK(run_search((Search){.kind = kind, .value = from, .replacement = to}).found);
}

static uintptr_t secret(int number)
{
    return UINT64_C(0x5ec2e7000000) + 16 * (uintptr_t)number;
}

TEST_ONCE(a_channel_shows_the_values_in_it_and_no_others)
{
    typedef struct {
        long tag;
        uintptr_t pointer;
    } Pair;
    enum {
        CAPACITY = 4,
        ROUNDS = 11
    };
    goro_chan *ch = goro_chan_new(sizeof(Pair), CAPACITY);
    for (int sent = 0; sent < ROUNDS; sent++) { /* so that the values wrap around */
        if (sent >= CAPACITY - 1)
            CHECK_EQ(goro_chan_recv(ch, NULL), 0);
        CHECK_EQ(goro_chan_send(ch, &(Pair){1, secret(sent)}), 0);
        for (int i = 0; i <= sent; i++)
            CHECK_EQ(count_of(GORO_ROOT_CHANNEL, secret(i)), i > sent - (CAPACITY - 1));
    }
    move(GORO_ROOT_CHANNEL, secret(ROUNDS - 3), secret(100));
    goro_chan_close(ch);
    Pair pair;
    CHECK_EQ(goro_chan_recv(ch, &pair), 0);
    CHECK_EQ(pair.pointer, secret(100));
    CHECK_EQ(count_of(GORO_ROOT_CHANNEL, secret(ROUNDS - 1)), 1);
    goro_chan_unref(ch);
    CHECK_EQ(count_of(GORO_ROOT_CHANNEL, secret(ROUNDS - 1)), 0);
}

static const goro_local keys[20];
static goro_wg ready, proceed;

static void keep_locals(void *id)
{
    for (int i = 0; i < (int)COUNT_OF(keys); i++)
        CHECK_EQ(goro_local_set(&keys[i], (void *)secret(i)), 0);
    CHECK_EQ(goro_local_set(&keys[3], NULL), 0);
    *(uint64_t *)id = goro_id();
    goro_wg_done(&ready);
    goro_wg_wait(&proceed);
    CHECK_EQ((uintptr_t)goro_local_get(&keys[7]), secret(100));
}

static void *keep_locals_on_thread(void *id)
{
    keep_locals(id);
    return NULL;
}

static void check_locals(const uint64_t *id)
{
    goro_wg_wait(&ready);
    for (int i = 0; i < (int)COUNT_OF(keys); i++) {
        Search search = run_search((Search){.kind = GORO_ROOT_LOCAL, .value = secret(i)});
        CHECK_EQ(search.found, i != 3);
        CHECK_EQ(search.goroutine, i != 3 ? *id : 0);
    }
    move(GORO_ROOT_LOCAL, secret(7), secret(100));
    goro_wg_done(&proceed);
}

TEST_ONCE(local_storage_is_shown_until_its_owner_ends)
{
    uint64_t id;
    goro_wg_add(&ready, 1);
    goro_wg_add(&proceed, 1);
    start(keep_locals, &id);
    check_locals(&id);
    AWAIT(goro_count() == 0);
    CHECK_EQ(count_of(GORO_ROOT_LOCAL, secret(0)), 0);

    goro_wg_add(&ready, 1);
    goro_wg_add(&proceed, 1);
    pthread_t thread;
    CHECK_EQ(pthread_create(&thread, NULL, keep_locals_on_thread, &id), 0);
    check_locals(&id);
    pthread_join(thread, NULL);
    CHECK_EQ(count_of(GORO_ROOT_LOCAL, secret(0)), 0);
}

static _Atomic uintptr_t delivered;

static void deliver(void *arg)
{
    delivered = (uintptr_t)arg;
}

TEST_ONCE(a_delayed_call_shows_its_argument_while_it_can_run)
{
    CHECK_EQ(goro_after_func(3600 * GORO_SEC, deliver, (void *)secret(1), NULL), 0);
    CHECK(count_of(GORO_ROOT_ARGUMENT, secret(1)));

    goro_timer *timer;
    CHECK_EQ(goro_after_func(3600 * GORO_SEC, deliver, (void *)secret(2), &timer), 0);
    CHECK(goro_timer_stop(timer));
    move(GORO_ROOT_ARGUMENT, secret(2), secret(3));
    CHECK_EQ(goro_timer_reset(timer, 0), 0);
    AWAIT(delivered && goro_count() == 0);
    CHECK_EQ(delivered, secret(3));
    CHECK(count_of(GORO_ROOT_ARGUMENT, secret(3))); /* it can be reset again */
    goro_timer_free(timer);
    AWAIT(count_of(GORO_ROOT_ARGUMENT, secret(3)) == 0);
}

TEST_ONCE(a_hook_shows_its_argument)
{
    goro_scope scope = {0};
    goro_cancel_hook hook = {0};
    goro_scope_begin(&scope, GORO_FOREVER);
    CHECK_EQ(goro_on_cancel(&hook, deliver, (void *)secret(1)), 0);
    move(GORO_ROOT_ARGUMENT, secret(1), secret(2));
    goro_scope_cancel(&scope);
    CHECK(!goro_on_cancel_stop(&hook));
    CHECK_EQ(delivered, secret(2));
    (void)goro_scope_end(&scope);
}

static void deliver_when_ready(int result, void *arg)
{
    CHECK(result >= 0);
    deliver(arg);
}

TEST_ONCE(a_call_that_waits_for_a_descriptor_shows_its_argument)
{
    int ends[2];
    CHECK_EQ(pipe(ends), 0);
    CHECK_EQ(
        goro_go_when_ready(ends[0], POLLIN, GORO_FOREVER, deliver_when_ready, (void *)secret(1)),
        0);
    move(GORO_ROOT_ARGUMENT, secret(1), secret(2));
    CHECK_EQ(write(ends[1], "x", 1), 1);
    AWAIT(delivered);
    CHECK_EQ(delivered, secret(2));
}

static void await_proceed(void *arg UNUSED)
{
    goro_wg_wait(&proceed);
}

TEST_ONCE(a_member_shows_its_wait_group)
{
    static goro_wg group;
    goro_wg_add(&proceed, 1);
    CHECK_EQ(goro_wg_go(&group, await_proceed, NULL), 0);
    CHECK_EQ(count_of(GORO_ROOT_GROUP, (uintptr_t)&group), 1);
    goro_wg_done(&proceed);
    goro_wg_wait(&group);
}

static void make_and_free_holders(void)
{
    goro_chan *channels[8];
    for (size_t i = 0; i < COUNT_OF(channels); i++) {
        channels[i] = goro_chan_new(sizeof(uintptr_t), 64);
        CHECK_EQ(goro_chan_send(channels[i], &(uintptr_t){secret(2)}), 0);
    }
    for (size_t i = 0; i < COUNT_OF(channels); i++)
        goro_chan_unref(channels[i * 3 % COUNT_OF(channels)]);
}

static atomic_long churn_rounds;

static void churn(void *arg UNUSED)
{
    for (; !finishing; churn_rounds++)
        make_and_free_holders();
}

static void *churn_on_thread(void *arg)
{
    churn(arg);
    return NULL;
}

/* A plain thread is not stopped, and must not free a buffer that the visitor has been shown. */
TEST(holders_may_come_and_go_during_a_visit)
{
    goro_chan *lasting = goro_chan_new(sizeof(uintptr_t), 1);
    CHECK_EQ(goro_chan_send(lasting, &(uintptr_t){secret(1)}), 0);
    pthread_t thread;
    CHECK_EQ(pthread_create(&thread, NULL, churn_on_thread, NULL), 0);
    start_many(2, churn);
    for (int i = 0; i < 100 || churn_rounds < 100; i++)
        CHECK_EQ(count_of(GORO_ROOT_CHANNEL, secret(1)), 1);
    finishing = true;
    pthread_join(thread, NULL);
    finish_all();
    CHECK_EQ(count_of(GORO_ROOT_CHANNEL, secret(2)), 0);
    goro_chan_unref(lasting);
}

static atomic_int holder_thread;
static atomic_bool in_handler;

/* Only the frame that the kernel made for this handler still has the interrupted registers. */
static void spin_in_handler(int number UNUSED)
{
    in_handler = true;
    while (!finishing) {
#ifdef __x86_64__
        __asm__ volatile("xor %%r11d, %%r11d" ::: "r11");
#else
        __asm__ volatile("mov x11, xzr" ::: "x11");
#endif
    }
}

static void hold_in_register(void *arg UNUSED)
{
    int thread = thread_id();
    uintptr_t inverted = ~secret(9);
#ifdef __x86_64__
    register uintptr_t value __asm__("r11") = inverted;
    __asm__ volatile("not %0" : "+r"(value));
#else
    register uintptr_t value __asm__("x11") = inverted;
    __asm__ volatile("mvn %0, %0" : "+r"(value));
#endif
    *(volatile int *)&holder_thread = thread;
    while (!*(volatile bool *)&finishing)
        __asm__ volatile("" : "+r"(value));
}

static void block_in_handler(int number UNUSED)
{
    goro_block_begin();
    for (in_handler = true; !finishing;)
        block_for(GORO_MS);
    goro_block_end();
}

static void check_registers_under(void (*handler)(int))
{
    if (test_is_slow())
        test_skip("instrumented code does not keep the value in its register");
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_ONSTACK};
    CHECK_EQ(sigaction(SIGUSR1, &action, NULL), 0);
    start(hold_in_register, NULL);
    AWAIT(holder_thread);
    CHECK_EQ(syscall(SYS_tgkill, getpid(), holder_thread, SIGUSR1), 0);
    AWAIT(in_handler);
    CHECK(count_of(GORO_ROOT_STACK, secret(9)));
    finish_all();
}

TEST_ONCE(registers_under_a_handler_on_the_signal_stack_are_shown)
{
    check_registers_under(spin_in_handler);
}

TEST_ONCE(registers_under_a_handler_that_calls_goro_are_shown)
{
    check_registers_under(block_in_handler);
}
