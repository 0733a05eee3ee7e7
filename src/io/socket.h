/* What listening, accepting and dialling share. */
#pragma once

#include "io/resolver.h"
#include "poll/descriptor.h"

DescriptorKind socket_kind_of(int fd);

/* Gives a TCP socket goro's options, as far as it takes them. A listener's connections inherit
 * them. */
void socket_tune_tcp(int fd);

/* What to make a socket for. */
typedef struct SocketPlan {
    Network network;
    const goro_socket_options *options; /* never NULL */
    Purpose purpose;
} SocketPlan;

/* Returns 0 or -EINVAL. */
int socket_plan(SocketPlan *plan, const char *network, const goro_socket_options *options,
                Purpose purpose);

/* Outside the runtime: makes one of goro's descriptors, bound to `local` unless that is NULL, and
 * listening if that is the plan. Returns it or a negative errno. */
int socket_make(const SocketPlan *plan, int family, const goro_address *local);
