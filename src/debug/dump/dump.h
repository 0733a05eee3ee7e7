#pragma once

/* goro_dump, for a caller that is no goroutine and has stack to spare. */
int dump_everything(int fd);
