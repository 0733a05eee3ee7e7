/* Sums 1 to 100, held in collected objects that only a channel's buffer refers to. */
#include <goro.h>
#include <goro/gc.h>

#include <stdio.h>

static int run(void *arg)
{
    (void)arg;
    goro_chan *numbers = goro_chan_new(sizeof(int *), 100);
    for (int i = 1; i <= 100; i++) {
        int *number = GC_MALLOC(sizeof *number);
        *number = i;
        goro_chan_send(numbers, &number);
    }
    GC_gcollect();
    int sum = 0;
    for (int *number; goro_chan_try_recv(numbers, &number) == 0;)
        sum += *number;
    goro_chan_unref(numbers);
    return printf("%d\n", sum) < 0;
}

int main(void)
{
    return goro_gc_init() != 0 || goro_main(run, NULL) != 0;
}
