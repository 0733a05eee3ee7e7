/* Dialling. A name's addresses are tried in order, each as soon as the one before has failed or has
 * had a head start. The first to connect wins, so one that never answers costs only that delay. */
#include "base/time.h"
#include "core/sanitizer/sanitizer.h"
#include "io/resolver.h"
#include "io/socket.h"
#include "os/socket.h"

#include <goro/scope.h>
#include <goro/select.h>
#include <goro/time.h>

#include <string.h>

#define HEAD_START (300 * MILLISECOND)
#define FIRST_BACKLOG_PAUSE (100 * MICROSECOND)
#define LAST_BACKLOG_PAUSE (20 * MILLISECOND)

enum {
    ATTEMPTS_MAX = 8 /* at once; the oldest makes way for another */
};

typedef struct Race {
    const SocketPlan *plan;
    IpList sources;                   /* empty: the kernel chooses */
    goro_case attempts[ATTEMPTS_MAX]; /* oldest first */
    size_t targets[ATTEMPTS_MAX];     /* each one's place in the list of addresses */
    size_t count;
    int first_error; /* the first address's */
} Race;

/* Returns a descriptor that is connected or is connecting, or a negative errno. `source` may be
 * NULL. */
static int start_connecting(const SocketPlan *plan, goro_address address,
                            const goro_address *source)
{
    int family = address_family(&address);
    int fd = socket_make(plan, family, source);
    if (fd < 0)
        return fd;
    if (is_sanitized())
        sanitizer_sending(fd);
    int result;
    /* The kernel has no event for room in a Unix listener's backlog. */
    for (int64_t pause = FIRST_BACKLOG_PAUSE;; pause = time_min(2 * pause, LAST_BACKLOG_PAUSE)) {
        result = os_socket_connect(fd, address_raw(&address), address.size);
        if (result != -EAGAIN || family != AF_UNIX || (result = goro_sleep(pause)) < 0)
            break;
    }
    if (result == 0 || result == -EINPROGRESS)
        return fd;
    (void)goro_close(fd);
    return result;
}

/* For an attempt that has become ready: 0 if it has connected. */
static int outcome_of(const goro_case *attempt)
{
    if (attempt->result < 0)
        return attempt->result;
    if (attempt->result & (POLLERR | POLLHUP)) {
        int error = os_socket_get(attempt->fd, SOL_SOCKET, SO_ERROR);
        if (error)
            return error < 0 ? error : -error;
    }
    /* With nobody listening, the kernel may pick that very port and connect the socket to itself.
     * The peer need not be the address that was dialled: 0.0.0.0 leads to 127.0.0.1. */
    goro_address local = {.size = sizeof local.storage};
    goro_address peer = local;
    (void)os_socket_local(attempt->fd, address_raw(&local), &local.size);
    bool to_itself = os_socket_peer(attempt->fd, address_raw(&peer), &peer.size) == 0 &&
                     memcmp(local.storage, peer.storage, peer.size) == 0;
    return to_itself ? -ECONNREFUSED : 0;
}

static const IpAddress *first_of_family(const IpList *list, const IpAddress *like)
{
    for (size_t i = 0; i < list->count; i++) {
        if (list->items[i].any.sa_family == like->any.sa_family)
            return &list->items[i];
    }
    return NULL;
}

static int start_attempt(const Race *race, const IpAddress *target)
{
    const IpAddress *source = first_of_family(&race->sources, target);
    goro_address local = source ? address_from_ip(source) : (goro_address){0};
    return start_connecting(race->plan, address_from_ip(target), source ? &local : NULL);
}

static int withdraw(Race *race, size_t index)
{
    int fd = race->attempts[index].fd;
    race->count--;
    for (size_t i = index; i < race->count; i++) {
        race->attempts[i] = race->attempts[i + 1];
        race->targets[i] = race->targets[i + 1];
    }
    return fd;
}

static void give_up(Race *race, size_t index, int error)
{
    if (race->targets[index] == 0)
        race->first_error = error;
    (void)goro_close(withdraw(race, index));
}

static int run_race(Race *race, const IpList *list)
{
    for (size_t next = 0; next < list->count || race->count > 0;) {
        if (next < list->count) {
            if (race->count == ATTEMPTS_MAX)
                give_up(race, 0, -ETIMEDOUT);
            size_t target = next++;
            int fd = start_attempt(race, &list->items[target]);
            if (fd < 0) {
                race->first_error = target == 0 ? fd : race->first_error;
                continue;
            }
            if (race->plan->network.type == SOCK_DGRAM)
                return fd;
            race->targets[race->count] = target;
            race->attempts[race->count++] = GORO_FD(fd, POLLOUT);
        }
        int ready =
            goro_select(race->attempts, race->count, next < list->count ? HEAD_START : NEVER);
        if (ready == -EAGAIN)
            continue;
        if (ready < 0)
            return ready;
        int error = outcome_of(&race->attempts[ready]);
        if (error == 0)
            return withdraw(race, (size_t)ready);
        give_up(race, (size_t)ready, error);
    }
    return race->first_error;
}

/* A listener on every address calls itself "[::]", and a dial of that goes to ::1. Containers often
 * lack that address though they have IPv6 sockets. */
static void add_v4_fallback(IpList *list)
{
    const IpAddress *only = &list->items[0];
    if (list->count == 1 && only->any.sa_family == AF_INET6 &&
        IN6_IS_ADDR_UNSPECIFIED(&only->v6.sin6_addr))
        list->items[list->count++].v4 = (struct sockaddr_in){.sin_family = AF_INET,
                                                             .sin_port = only->v6.sin6_port,
                                                             .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

/* Looks the source up, and drops the targets that it cannot reach. */
static int choose_sources(Race *race, IpList *targets)
{
    const SocketPlan *plan = race->plan;
    int result = resolve(plan->network, plan->options->source, TO_LISTEN, &race->sources);
    if (result < 0)
        return result;
    size_t kept = 0;
    for (size_t i = 0; i < targets->count; i++) {
        if (first_of_family(&race->sources, &targets->items[i]))
            targets->items[kept++] = targets->items[i];
    }
    targets->count = kept;
    return kept ? 0 : -EAFNOSUPPORT;
}

static int dial_ip(const SocketPlan *plan, const char *text)
{
    IpList list;
    int result = resolve(plan->network, text, TO_DIAL, &list);
    if (result < 0)
        return result;
    /* Connecting a datagram socket proves nothing, so it goes where goro_listen would be. */
    if (plan->network.type == SOCK_DGRAM)
        ip_list_prefer_v4(&list);
    if (plan->network.family == AF_UNSPEC)
        add_v4_fallback(&list);
    Race race = {.plan = plan, .first_error = -ENXIO};
    if (plan->options->source && (result = choose_sources(&race, &list)) < 0)
        return result;
    result = run_race(&race, &list);
    for (size_t i = 0; i < race.count; i++)
        (void)goro_close(race.attempts[i].fd);
    return result;
}

static int dial_unix(const SocketPlan *plan, const char *text)
{
    const char *source = plan->options->source;
    goro_address peer;
    goro_address local;
    int result = unix_address_parse(text, &peer);
    if (result == 0 && source)
        result = unix_address_parse(source, &local);
    if (result < 0 || (result = goro_cancelled()) < 0)
        return result;
    return start_connecting(plan, peer, source ? &local : NULL);
}

int goro_dial_with(const char *network, const char *address, const goro_socket_options *options)
{
    SocketPlan plan;
    if (socket_plan(&plan, network, options, TO_DIAL) < 0)
        return -EINVAL;
    return plan.network.family == AF_UNIX ? dial_unix(&plan, address) : dial_ip(&plan, address);
}

int goro_dial(const char *network, const char *address)
{
    return goro_dial_with(network, address, NULL);
}
