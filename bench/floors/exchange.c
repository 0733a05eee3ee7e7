#include "exchange.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

bool answer(struct end *end)
{
    if (!end->is_client) {
        memcpy(end->sent, end->received, MESSAGE_SIZE);
        return true;
    }
    CHECK(memcmp(end->sent, end->received, MESSAGE_SIZE) == 0);
    end->sent[0]++;
    return --end->trips_left > 0;
}

static void connect_ends(struct end *ends, int count, long trips)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t length = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(listener >= 0 && bind(listener, (struct sockaddr *)&address, length) == 0);
    CHECK(listen(listener, 1) == 0);
    CHECK(getsockname(listener, (struct sockaddr *)&address, &length) == 0);
    for (int i = 0; i < count; i += 2) {
        int client = socket(AF_INET, SOCK_STREAM, 0);
        CHECK(client >= 0 && connect(client, (struct sockaddr *)&address, length) == 0);
        ends[i] = (struct end){.fd = client, .is_client = true, .trips_left = trips};
        ends[i + 1] = (struct end){.fd = accept(listener, NULL, NULL)};
    }
    for (int i = 0; i < count; i++)
        CHECK(setsockopt(ends[i].fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) == 0);
}

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "--list") == 0) {
        puts("tcp-1\ntcp-50");
        return 0;
    }
    if (argc != 3 || (strcmp(argv[1], "tcp-1") != 0 && strcmp(argv[1], "tcp-50") != 0)) {
        (void)fprintf(stderr, "usage: %s tcp-1 SIZE | tcp-50 SIZE | --list\n", argv[0]);
        return 2;
    }
    int connections = (int)parse_size(argv[1] + strlen("tcp-"));
    long each = (parse_size(argv[2]) + connections - 1) / connections;
    static struct end ends[MOST_ENDS];
    int count = 2 * connections;
    connect_ends(ends, count, each);
    prepare(ends, count);
    struct stopwatch start = start_stopwatch();
    exchange(ends, count);
    report_times(start, each * connections);
    for (int i = 0; i < count; i++)
        CHECK(ends[i].trips_left == 0);
    return 0;
}
