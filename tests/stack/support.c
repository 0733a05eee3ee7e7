#include "support.h"

#include "settle.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/prctl.h>

enum {
    MAPPINGS_MAX = 1 << 20
};

typedef struct Call {
    void (*fn)(void *);
    void *arg;
    goro_wg done;
} Call;

static void call_then_done(void *arg)
{
    Call *call = arg;
    call->fn(call->arg);
    goro_wg_done(&call->done);
}

void run_with(void (*fn)(void *), void *arg, goro_attr attr)
{
    Call call = {.fn = fn, .arg = arg};
    goro_wg_add(&call.done, 1);
    CHECK_EQ(goro_spawn(call_then_done, &call, &attr), 0);
    goro_wg_wait(&call.done);
}

bool own_stack_is_guarded(size_t size)
{
    /* A stack has up to a page more than its size. */
    return would_fault(HERE() - size - (size_t)getpagesize());
}

/* Uninstrumented, so that the frames are on the real stack and no sanitizer keeps a copy. */
__attribute__((noinline, no_sanitize("address", "thread"))) static void
descend(uintptr_t floor, void (*each_level)(void), void (*at_bottom)(void))
{
    volatile char frame[256];
    for (size_t i = 0; i < sizeof frame; i += 32)
        frame[i] = 1;
    if (each_level)
        each_level();
    if (HERE() > floor)
        descend(floor, each_level, at_bottom);
    else if (at_bottom)
        at_bottom();
    for (size_t i = 0; i < sizeof frame; i += 32)
        CHECK(frame[i] == 1);
}

void use_stack(size_t size, void (*at_bottom)(void))
{
    descend(HERE() - size, NULL, at_bottom);
}

void overflow_stack(void (*each_level)(void))
{
    descend(0, each_level, NULL);
}

bool have_guard_markers(void)
{
    size_t size = (size_t)getpagesize();
    void *page = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(page != MAP_FAILED);
    bool have = madvise(page, size, ADVICE_GUARD_INSTALL) == 0 && would_fault((uintptr_t)page);
    CHECK_EQ(munmap(page, size), 0);
    return have;
}

void forgo_guard_markers(void)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_madvise, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, ADVICE_GUARD_INSTALL, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EINVAL),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof steps / sizeof *steps, steps};
    CHECK_EQ(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
    if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0)
        test_skip("the kernel has no seccomp filters");
    CHECK(!have_guard_markers());
}

static struct {
    char *start;
    size_t size;
    void *singles[16];
} hoard;

/* Splits one region until the kernel refuses, and then takes what mmap still allows. */
void hoard_mappings(void)
{
    long limit = read_number("/proc/sys/vm/max_map_count", "");
    if (limit > MAPPINGS_MAX)
        test_skip("vm.max_map_count is too large to reach");
    let_other_threads_settle(); /* a thread that fails to start gives its mapping back */
    size_t page = (size_t)getpagesize();
    hoard.size = (size_t)limit * page;
    hoard.start = mmap(NULL, hoard.size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(hoard.start != MAP_FAILED);
    for (char *next = hoard.start; mprotect(next, page, PROT_READ) == 0;)
        next += 2 * page;
    CHECK_EQ(errno, ENOMEM);
    /* Shared mappings do not merge. */
    for (size_t i = 0; i < 16; i++)
        hoard.singles[i] = mmap(NULL, page, PROT_NONE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(hoard.singles[15] == MAP_FAILED);
}

void free_hoard(void)
{
    for (size_t i = 0; hoard.singles[i] != MAP_FAILED; i++)
        CHECK_EQ(munmap(hoard.singles[i], 1), 0);
    CHECK_EQ(munmap(hoard.start, hoard.size), 0);
}

bool is_resident(uintptr_t address)
{
    unsigned char state = 0;
    void *page = (void *)(address & -(uintptr_t)getpagesize());
    CHECK(mincore(page, 1, &state) == 0 || errno == ENOMEM);
    return state & 1;
}

bool guard_is_below_caller(void)
{
    void *low;
    goro_stack_bounds(&low, NULL);
    return would_fault((uintptr_t)low - 1);
}

size_t stack_bytes_in_use(void)
{
    goro_stats stats;
    CHECK_EQ(goro_read_stats(&stats, sizeof stats), 0);
    return stats.stack_bytes;
}

const char *dump_text(void)
{
    static char text[1 << 16];
    int fd = new_file();
    CHECK_EQ(goro_dump(fd), 0);
    ssize_t size = pread(fd, text, sizeof text - 1, 0);
    CHECK(size > 0 && close(fd) == 0);
    text[size] = '\0';
    return text;
}

typedef struct Search {
    uintptr_t hidden;
    bool found;
} Search;

__attribute__((no_sanitize("address", "thread"))) static void search_root(const goro_root *root,
                                                                          void *arg)
{
    Search *search = arg;
    const uintptr_t *words = root->start;
    for (size_t i = 0; i < root->size / sizeof *words; i++)
        search->found |= (words[i] ^ search->hidden) == UINTPTR_MAX;
}

bool roots_hold_complement_of(uintptr_t hidden)
{
    Search search = {.hidden = hidden};
    goro_stop_world();
    CHECK_EQ(goro_visit_roots(search_root, &search), 0);
    goro_start_world();
    return search.found;
}
