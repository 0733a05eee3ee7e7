/* What listening, accepting and dialling share. */
#pragma once

#include "poll/descriptor.h"

DescriptorKind socket_kind(int family, int type);
DescriptorKind socket_kind_of(int fd);

/* Gives a TCP socket goro's options, as far as it takes them. A listener's connections inherit
 * them. */
void socket_tune_tcp(int fd);

/* A new socket with goro's options, not yet adopted; or a negative errno. */
int socket_open(int family, int type);
