#pragma once

/* From outside the runtime, as a trace begins: records what the Ps are already running. */
void trace_note_running(void);
