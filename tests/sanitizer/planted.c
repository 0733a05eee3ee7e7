/* Wrong programs, each of which a sanitizer must report. */
#include "program.h"

static volatile int shared;
static atomic_bool has_written;

static NOINLINE void first_writer(void *unused)
{
    (void)unused;
    shared = 1;
}

static NOINLINE void second_writer(void *unused)
{
    (void)unused;
    shared = 2;
}

/* The second also inherits the first's stack, record and thread. */
static void race_one_after_another(void)
{
    in_turn(first_writer, second_writer, NULL);
}

static void write_and_yield(void *unused)
{
    first_writer(unused);
    raise_flag(&has_written);
    (void)goro_sleep(GORO_FOREVER);
}

static void race_across_switch(void)
{
    MUST(goro_go(write_and_yield, NULL) == 0);
    await_flag(&has_written);
    second_writer(NULL);
}

static void write_and_spin(void *unused)
{
    static volatile bool for_ever = true;
    first_writer(unused);
    raise_flag(&has_written);
    while (for_ever) {
    }
}

static void race_across_preemption(void)
{
    MUST(goro_go(write_and_spin, NULL) == 0);
    await_flag(&has_written);
    second_writer(NULL);
}

static void race_after_spawn(void)
{
    goro_wg wg = {0};
    MUST(goro_wg_go(&wg, second_writer, NULL) == 0);
    first_writer(NULL);
    goro_wg_wait(&wg);
}

static void write_then_receive(void *ch)
{
    first_writer(NULL);
    MUST(goro_chan_recv(ch, NULL) == 0);
}

static void send_then_write(void *ch)
{
    MUST(goro_chan_send(ch, &(int){0}) == 0);
    second_writer(NULL);
}

static void race_against_buffered_send(void)
{
    in_turn(write_then_receive, send_then_write, goro_chan_new(sizeof(int), 1));
}

static void fill_write_send(void *ch)
{
    MUST(goro_chan_send(ch, &(int){0}) == 0);
    first_writer(NULL);
    MUST(goro_chan_send(ch, &(int){0}) == 0);
}

static void receive_then_write(void *ch)
{
    MUST(goro_chan_recv(ch, NULL) == 0);
    second_writer(NULL);
}

/* The receiver wakes the sender, but has only the value from before the write. */
static void race_across_wake(void)
{
    in_turn(fill_write_send, receive_then_write, goro_chan_new(sizeof(int), 1));
}

static void write_as_reader(void *rwmutex)
{
    goro_rwmutex_rlock(rwmutex);
    first_writer(NULL);
    goro_rwmutex_runlock(rwmutex);
}

static void race_between_readers(void)
{
    in_turn(write_as_reader, write_as_reader, &(goro_rwmutex){0});
}

static NOINLINE void receive_into_shared(void *ch)
{
    MUST(goro_chan_recv(ch, (int *)&shared) == 0);
}

static void race_on_element(void)
{
    goro_chan *ch = goro_chan_new(sizeof(int), 1);
    MUST(goro_chan_send(ch, &(int){0}) == 0);
    in_turn(first_writer, receive_into_shared, ch);
}

static NOINLINE void read_into_shared(void *fd)
{
    MUST(goro_read(*(int *)fd, (int *)&shared, 1) == 1);
}

static void race_on_read_buffer(void)
{
    int ends[2];
    MUST(pipe(ends) == 0 && write(ends[1], "x", 1) == 1);
    in_turn(first_writer, read_into_shared, &ends[0]);
}

/* NOLINTBEGIN(clang-analyzer-unix.Malloc) */

static NOINLINE void late_user(void *block)
{
    shared = *(volatile int *)block;
}

static void use_after_free(void)
{
    in_turn(free, late_user, calloc(1, sizeof(int)));
}

static void free_channel(void *ch)
{
    goro_chan_unref(ch);
}

static NOINLINE void late_sender(void *ch)
{
    MUST(goro_chan_try_send(ch, NULL) != 0);
}

static void use_of_freed_channel(void)
{
    in_turn(free_channel, late_sender, goro_chan_new(0, 0));
}

static NOINLINE void overrun_after_switch(void)
{
    int numbers[4] = {0};
    int *volatile start = numbers;
    MUST(goro_sleep(1) == 0);
    late_user(start + 4);
}

static NOINLINE void receive_too_much(void)
{
    int small;
    goro_chan *ch = goro_chan_new(sizeof(int64_t), 1);
    MUST(goro_chan_send(ch, &(int64_t){0}) == 0 && goro_chan_recv(ch, &small) == 0);
}

static NOINLINE void leaker(void *argument)
{
    static void *volatile block;
    (void)argument;
    block = malloc(4321);
    goro_yield();
    MUST(block);
    block = NULL;
}

/* One block is made by a goroutine that ends, and one is its argument. */
static void leak(void)
{
    MUST(goro_go(write_and_yield, NULL) == 0);
    MUST(goro_go(leaker, malloc(1234)) == 0);
    await_calm();
}

/* NOLINTEND(clang-analyzer-unix.Malloc) */

/* The stack runs out inside the sanitizer, whose calls go deepest. */
static NOINLINE void descend(void *mutex)
{
    if (goro_mutex_trylock(mutex)) {
        goro_mutex_unlock(mutex);
        descend(mutex);
    }
    shared++;
}

static void overflow(void)
{
    goro_attr small = {.stack_size = 64 << 10};
    MUST(goro_spawn(descend, &(goro_mutex){0}, &small) == 0);
    await_calm();
}

static NOINLINE void overrun_from_added_stack(void)
{
    int numbers[4] = {0};
    int *volatile start = numbers;
    MUST(goro_call_with_stack(0, late_user, start + 4) == 0);
}

static void overrun_after_yield(goro_generator *generator, void *unused)
{
    (void)unused;
    int numbers[4] = {0};
    int *volatile start = numbers;
    MUST(goro_generator_yield(generator, NULL) == 0);
    late_user(start + 4);
}

static NOINLINE void overrun_in_generator(void)
{
    goro_generator *generator = goro_generator_new(overrun_after_yield, NULL, 0, 0);
    while (goro_generator_next(generator, NULL) == 0)
        goro_yield();
}

static void generate_a_write(goro_generator *generator, void *unused)
{
    (void)generator;
    first_writer(unused);
}

static void write_in_generator(void *unused)
{
    goro_generator *generator = goro_generator_new(generate_a_write, unused, 0, 0);
    MUST(goro_generator_next(generator, NULL) == -EPIPE);
    goro_generator_free(generator);
}

static void write_on_added_stack(void *unused)
{
    MUST(goro_call_with_stack(0, second_writer, unused) == 0);
}

static void race_on_added_stacks(void)
{
    in_turn(write_in_generator, write_on_added_stack, NULL);
}

int main(int argc, char **argv)
{
    static Case cases[] = {
        CASE(race_one_after_another),
        CASE(race_across_switch),
        CASE(race_across_preemption),
        CASE(race_after_spawn),
        CASE(race_against_buffered_send),
        CASE(race_across_wake),
        CASE(race_between_readers),
        CASE(race_on_element),
        CASE(race_on_read_buffer),
        CASE(race_on_added_stacks),
        CASE(use_after_free),
        CASE(use_of_freed_channel),
        CASE(overrun_after_switch),
        CASE(overrun_from_added_stack),
        CASE(overrun_in_generator),
        CASE(receive_too_much),
        CASE(leak),
        CASE(overflow),
    };
    return run_cases(cases, COUNT_OF(cases), argc, argv);
}
