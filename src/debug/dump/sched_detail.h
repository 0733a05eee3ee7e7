#pragma once

/* For sysmon: writes a line on every P, M and G to standard error. */
void sched_detail_print(void);
