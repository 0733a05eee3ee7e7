/* What the server answers. */
#pragma once

#include "response.h"

/* The server's Handler. */
void route_request(const Request *request, Response *response);
