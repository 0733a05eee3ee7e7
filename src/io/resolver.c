/* getaddrinfo cannot be interrupted, so each look-up runs in a goroutine of its own. A caller that
 * is cancelled leaves it behind, and whichever of the two finishes last frees the record. */
#include "io/resolver.h"

#include "core/sanitizer/sanitizer.h"
#include "sched/api/park.h"
#include "sched/api/spawn.h"
#include "sync/heap.h"

#include <goro/chan.h>
#include <goro/sched.h>
#include <goro/scope.h>
#include <goro/sync.h>

#include <arpa/inet.h>
#include <netdb.h>
#include <string.h>

enum {
    LOOKUPS_MAX = 256,         /* at once; each takes a thread and descriptors */
    LOOKUP_STACK = 1024 * 1024 /* name-service plug-ins expect a thread's */
};

typedef struct Lookup {
    Network network;
    HostPort name;
    /* The helper's until `finished`. */
    IpList list;
    int result;

    Lock lock; /* guards the rest */
    Goroutine *waiter;
    bool finished;
    bool abandoned;
} Lookup;

/* Holds a value for each look-up under way. Set once, by have_running_lookups. */
static goro_chan *running_lookups;

/* A shortage of memory fails only the look-up that meets it. */
static bool have_running_lookups(void)
{
    static goro_mutex mutex;
    goro_mutex_lock(&mutex);
    if (!running_lookups)
        running_lookups = goro_chan_new(0, LOOKUPS_MAX);
    bool made = running_lookups != NULL;
    goro_mutex_unlock(&mutex);
    return made;
}

static int errno_for(int failure)
{
    /* glibc takes a file that it could not open for one that lacks the name. */
    if (errno == EMFILE || errno == ENFILE)
        return -errno;
    switch (failure) {
    case EAI_AGAIN:
        return -EAGAIN;
    case EAI_MEMORY:
        return -ENOMEM;
    case EAI_SERVICE:
        return -EINVAL;
    case EAI_SYSTEM:
        /* glibc leaves errno at 0 when it has run out of descriptors. */
        return errno ? -errno : -EMFILE;
    default:
        return -ENXIO;
    }
}

static int ask_libc(Lookup *lookup)
{
    const HostPort *name = &lookup->name;
    struct addrinfo hints = {.ai_family = lookup->network.family,
                             .ai_socktype = lookup->network.type};
    struct addrinfo *answers;
    errno = 0;
    int failure = getaddrinfo(name->host[0] ? name->host : NULL,
                              name->port == PORT_NAMED ? name->service : NULL, &hints, &answers);
    if (failure)
        return errno_for(failure);
    IpList *list = &lookup->list;
    for (const struct addrinfo *a = answers; a && list->count < IP_LIST_MAX; a = a->ai_next) {
        if ((a->ai_family == AF_INET || a->ai_family == AF_INET6) &&
            a->ai_addrlen <= sizeof(IpAddress))
            memcpy(&list->items[list->count++], a->ai_addr, a->ai_addrlen);
    }
    freeaddrinfo(answers);
    return list->count ? 0 : -ENXIO;
}

static void run_lookup(void *argument)
{
    Lookup *lookup = argument;
    goro_block_begin();
    lookup->result = ask_libc(lookup);
    goro_block_end();
    (void)goro_chan_try_recv(running_lookups, NULL);

    Goroutine *self = runtime_enter();
    lock_acquire(&lookup->lock, RANK_OBJECT);
    edge_acquire(lookup);
    edge_release(lookup);
    lookup->finished = true;
    bool abandoned = lookup->abandoned;
    Goroutine *waiter = lookup->waiter && wait_claim(lookup->waiter) ? lookup->waiter : NULL;
    lock_release(&lookup->lock, RANK_OBJECT);
    if (waiter)
        wake(self, waiter);
    runtime_leave(self);
    if (abandoned)
        heap_free(lookup);
}

/* Takes the answer, and disposes of the record. */
static int await_lookup(Lookup *lookup, IpList *list)
{
    int result = 0;
    Goroutine *self = runtime_enter();
    lock_acquire(&lookup->lock, RANK_OBJECT);
    if (!lookup->finished) {
        lookup->waiter = self;
        wait_begin(self, WAIT_RESOLVER, 0, WAIT_CANCELLABLE);
        lock_release(&lookup->lock, RANK_OBJECT);
        result = wait_park(self, NEVER);
        lock_acquire(&lookup->lock, RANK_OBJECT);
        lookup->waiter = NULL;
    }
    edge_acquire(lookup);
    edge_release(lookup);
    bool abandoned = lookup->abandoned = !lookup->finished;
    lock_release(&lookup->lock, RANK_OBJECT);
    runtime_leave(self);
    if (abandoned)
        return result;
    if (result == 0) {
        result = lookup->result;
        *list = lookup->list;
    }
    heap_free(lookup);
    return result;
}

static int look_up(Network network, const HostPort *name, IpList *list)
{
    int result = have_running_lookups() ? goro_chan_send(running_lookups, NULL) : -ENOMEM;
    if (result < 0)
        return result;
    Lookup *lookup = heap_allocate(sizeof *lookup);
    if (lookup) {
        *lookup = (Lookup){.network = network, .name = *name};
        result = goroutine_spawn(&(SpawnRequest){
            .entry.plain = run_lookup,
            .arg = lookup,
            .attr = &(goro_attr){.stack_size = LOOKUP_STACK, .name = "goro resolver"},
            .creator_pc = CALLER_PC(),
            .flags = G_SYSTEM,
        });
        if (result == 0)
            return await_lookup(lookup, list);
    }
    heap_free(lookup);
    (void)goro_chan_try_recv(running_lookups, NULL);
    return -ENOMEM;
}

/* Returns false if the host is not a numeric address. One of the wrong family is left out. */
static bool add_literal(IpList *list, Network network, const char *host)
{
    IpAddress ip = {.v4 = {.sin_family = AF_INET}};
    if (inet_pton(AF_INET, host, &ip.v4.sin_addr) != 1) {
        ip.v6 = (struct sockaddr_in6){.sin6_family = AF_INET6};
        if (inet_pton(AF_INET6, host, &ip.v6.sin6_addr) != 1)
            return false;
    }
    if (network.family == AF_UNSPEC || network.family == ip.any.sa_family)
        list->items[list->count++] = ip;
    return true;
}

/* getaddrinfo would take 10.0.0.010 for 10.0.0.8, and 10.0.1 for 10.0.0.1. */
static bool is_mistyped_number(const char *host)
{
    struct in_addr parsed;
    return *host && !host[strspn(host, "0123456789.")] && inet_pton(AF_INET, host, &parsed) != 1;
}

int resolve(Network network, const char *text, Purpose purpose, IpList *list)
{
    _Static_assert(offsetof(struct sockaddr_in, sin_port) ==
                       offsetof(struct sockaddr_in6, sin6_port),
                   "the port is in one place for both families");
    HostPort name;
    if (host_port_parse(text, &name) < 0 || (name.port == PORT_OMITTED && purpose == TO_DIAL))
        return -EINVAL;
    int result = goro_cancelled();
    if (result < 0)
        return result;
    if (is_mistyped_number(name.host))
        return -ENXIO;

    list->count = 0;
    in_port_t port = name.port > 0 ? htons((uint16_t)name.port) : 0;
    if (name.port == PORT_NAMED || (name.host[0] && !add_literal(list, network, name.host))) {
        result = look_up(network, &name, list);
        if (result < 0)
            return result;
        ASSERT(list->count > 0);
        if (name.port == PORT_NAMED)
            port = list->items[0].v4.sin_port;
    }
    if (!name.host[0]) {
        list->count = 0;
        (void)add_literal(list, network, purpose == TO_LISTEN ? "::" : "127.0.0.1");
        (void)add_literal(list, network, purpose == TO_LISTEN ? "0.0.0.0" : "::1");
    } else if (purpose == TO_LISTEN) {
        ip_list_prefer_v4(list);
    }
    for (size_t i = 0; i < list->count; i++)
        list->items[i].v4.sin_port = port;
    return list->count ? 0 : -ENXIO;
}

void ip_list_prefer_v4(IpList *list)
{
    size_t placed = 0;
    for (size_t i = 0; i < list->count; i++) {
        IpAddress ip = list->items[i];
        if (ip.any.sa_family == AF_INET) {
            memmove(&list->items[placed + 1], &list->items[placed], (i - placed) * sizeof ip);
            list->items[placed++] = ip;
        }
    }
}

int goro_resolve(const char *network, const char *address, goro_address *resolved)
{
    Network parsed;
    if (!resolved || network_parse(network, &parsed) < 0)
        return -EINVAL;
    if (parsed.family == AF_UNIX)
        return unix_address_parse(address, resolved);
    IpList list;
    int result = resolve(parsed, address, TO_DIAL, &list);
    if (result < 0)
        return result;
    ip_list_prefer_v4(&list);
    *resolved = address_from_ip(&list.items[0]);
    return 0;
}
