#pragma once

#include "stream.h"

/* The HTTP example's connections, over goro-tls. */
extern const Transport tls_transport;
