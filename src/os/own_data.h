/* All of goro's static variables at once, but for those marked SURVIVES_FORK. */
#pragma once

/* Notes their initial values. Once, before any has changed. */
void os_own_data_save(void);

/* Runs each IN_FORKED_CHILD function, and puts the initial values back. Only for the one thread of
 * a forked child, with signals blocked. */
void os_own_data_reset(void);
