goro_companion(gc DESCRIPTION "The Boehm collector for goro"
  MODULE bdw-gc HEADER gc/gc.h PACKAGE libgc-dev SOURCES fork.c gc.c redirects.c suspend.c)
