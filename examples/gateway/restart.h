/* A restart that drops no request.
 *
 * The successor inherits the listening sockets, so there is no moment when nobody listens, and a
 * connection that is waiting to be accepted goes to either process. The old one stops only after
 * its successor has said that it is serving. */
#pragma once

#include "server.h"

/* Whether this process is a successor. If so, the argument that says so is taken out. */
bool restart_recognise(int *argc, char ***argv);

/* For a successor: its listener of that index, or a negative errno value. */
int restart_inherit(int index);

/* For a successor, once it serves. */
void restart_announce(void);

/* Starts the program again with these arguments, and waits until it serves. Returns whether it
 * does; if not, it has been ended, and the reason printed. */
bool restart_start_successor(char **argv, const Server *server);
