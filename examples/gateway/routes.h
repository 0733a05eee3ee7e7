/* What the gateway answers. */
#pragma once

#include "options.h"
#include "response.h"

/* Before the first request, and after the last. */
void gateway_open(const Options *options);
void gateway_close(void);

/* The server's Handler. */
void gateway_route(const Request *request, Response *response);
