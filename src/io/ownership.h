/* How a descriptor becomes goro's, and how it is closed. */
#pragma once

#include "poll/descriptor.h"

/* Outside the runtime: makes a new, non-blocking socket goro's own. `socket_file` is the identity
 * of the file that closing it removes, or 0. Returns fd, or closes it and returns a negative errno.
 */
int descriptor_adopt(int fd, DescriptorKind kind, uint32_t socket_file);

/* Inside the runtime: ends one of the descriptor's `holds`. The last one after goro_close closes
 * it, and leaves the runtime for that. */
void descriptor_end_hold(Goroutine *self, int fd);
