#pragma once

/* In place of sysmon's loop. */
_Noreturn void replay_monitor(void);
