#pragma once

/* Returns once the other threads sleep, so that none is starting; or after a few seconds. */
void let_other_threads_settle(void);
