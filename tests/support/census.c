/* Apart from common.c, so that only the tests that call it need the library. */
#include "common.h"

#include <string.h>

typedef struct Census {
    const char *state;
    int count;
} Census;

static void count_if_in_state(const goro_info *info, void *arg)
{
    Census *census = arg;
    census->count += strcmp(info->state, census->state) == 0;
}

int count_in_state(const char *state)
{
    Census census = {.state = state};
    CHECK_OP(goro_list_goroutines(count_if_in_state, &census), >=, 0);
    return census.count;
}
