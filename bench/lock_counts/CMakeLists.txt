# A project of its own, since it needs its own build of the library. bench/fast_paths.py builds it.
cmake_minimum_required(VERSION 3.18)
project(lock_counts LANGUAGES C)

add_subdirectory(../.. goro EXCLUDE_FROM_ALL)
# The callback in each basic block makes a switch slower, so a short run is longer here.
target_compile_options(goro_objects PRIVATE -fsanitize-coverage=trace-pc)
target_compile_definitions(goro_objects PRIVATE SHORT_RUN=8000L THREAD_RETIREMENT=1000000000000L)

add_executable(lock_counts loads.c probe.c)
target_compile_options(lock_counts PRIVATE -O2 -Wall -Wextra)
target_link_libraries(lock_counts PRIVATE goro_objects)
# -no-pie: an address then means the same to addr2line.
target_link_options(lock_counts PRIVATE -no-pie LINKER:-z,now
  LINKER:--defsym,own_code_begin=0 LINKER:--defsym,own_code_end=0)
foreach(function
    sched_lock sched_unlock flush_idle_caches round_over_procs steal_work handoff_preempted)
  target_link_options(lock_counts PRIVATE LINKER:--wrap=${function})
endforeach()
