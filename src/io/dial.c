/* Dialling. A name's addresses are tried in order, each as soon as the one before has failed or has
 * had a head start. The first to connect wins, so one that never answers costs only that delay. */
#include "base/time.h"
#include "core/sanitizer/sanitizer.h"
#include "io/ownership.h"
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
    goro_case attempts[ATTEMPTS_MAX]; /* oldest first */
    size_t targets[ATTEMPTS_MAX];     /* each one's place in the list of addresses */
    size_t count;
    int first_error; /* the first address's */
} Race;

/* Returns a descriptor that is connected or is connecting, or a negative errno. */
static int start_connecting(int type, goro_address address)
{
    int family = address_family(&address);
    int fd = socket_open(family, type);
    if (fd < 0 || (fd = descriptor_adopt(fd, socket_kind(family, type), 0)) < 0)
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
static int outcome_of(const goro_case *attempt, const IpAddress *target)
{
    if (attempt->result < 0)
        return attempt->result;
    if (attempt->result & (POLLERR | POLLHUP)) {
        int error = os_socket_get(attempt->fd, SOL_SOCKET, SO_ERROR);
        if (error)
            return error < 0 ? error : -error;
    }
    /* With nobody listening, the kernel may pick that very port and connect the socket to itself.
     */
    goro_address peer = address_from_ip(target);
    goro_address local = {.size = sizeof local.storage};
    (void)os_socket_local(attempt->fd, address_raw(&local), &local.size);
    return memcmp(local.storage, peer.storage, peer.size) == 0 ? -ECONNREFUSED : 0;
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

static int run_race(Race *race, int type, const IpList *list)
{
    for (size_t next = 0; next < list->count || race->count > 0;) {
        if (next < list->count) {
            if (race->count == ATTEMPTS_MAX)
                give_up(race, 0, -ETIMEDOUT);
            size_t target = next++;
            int fd = start_connecting(type, address_from_ip(&list->items[target]));
            if (fd < 0) {
                race->first_error = target == 0 ? fd : race->first_error;
                continue;
            }
            if (type == SOCK_DGRAM)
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
        int error = outcome_of(&race->attempts[ready], &list->items[race->targets[ready]]);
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

static int dial_ip(Network network, const char *text)
{
    IpList list;
    int result = resolve(network, text, TO_DIAL, &list);
    if (result < 0)
        return result;
    /* Connecting a datagram socket proves nothing, so it goes where goro_listen would be. */
    if (network.type == SOCK_DGRAM)
        ip_list_prefer_v4(&list);
    if (network.family == AF_UNSPEC)
        add_v4_fallback(&list);
    Race race = {.first_error = -ENXIO};
    result = run_race(&race, network.type, &list);
    for (size_t i = 0; i < race.count; i++)
        (void)goro_close(race.attempts[i].fd);
    return result;
}

int goro_dial(const char *network, const char *address)
{
    Network parsed;
    if (network_parse(network, &parsed) < 0)
        return -EINVAL;
    if (parsed.family != AF_UNIX)
        return dial_ip(parsed, address);
    goro_address peer;
    int result = unix_address_parse(address, &peer);
    if (result < 0 || (result = goro_cancelled()) < 0)
        return result;
    return start_connecting(parsed.type, peer);
}
