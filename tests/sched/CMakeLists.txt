# An object library, so that it uses whichever goro library the test links.
add_library(sched_support OBJECT support.c)
target_include_directories(sched_support PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(sched_support PRIVATE test_support)

foreach(topic blocking convoy deferred_stops environment errno fairness libc lock_thread long_jobs
              main max_threads preempt process resize roots spawn starvation stepping_aside stranded
              threads world world_stress)
  goro_test(${topic}.c LIBRARIES sched_support)
endforeach()
# qemu and ThreadSanitizer have a thread of their own, which for all goro knows could wake somebody.
if(NOT CMAKE_CROSSCOMPILING AND NOT GORO_SANITIZE MATCHES thread)
  goro_test(deadlock.c LIBRARIES sched_support)
  goro_test(deadlock_races.c STATIC LIBRARIES sched_support -Wl,--wrap=clock_gettime)
endif()
goro_test(internal_lock.c INTERNAL LIBRARIES sched_support)
goro_test(late_timers.c STATIC LIBRARIES sched_support -Wl,--wrap=clock_gettime)
goro_test(thread_limit.c STATIC LIBRARIES sched_support -Wl,--wrap=pthread_create)

# Sanitizers bring their own malloc, and the installed jemalloc is built for this machine's glibc.
include(CheckSymbolExists)
check_symbol_exists(__GLIBC__ features.h HAVE_GLIBC)
if(GORO_PLAIN_BUILD AND HAVE_GLIBC)
  find_library(JEMALLOC_ARCHIVE NAMES libjemalloc_pic.a libjemalloc.a)
  if(JEMALLOC_ARCHIVE)
    goro_test(jemalloc.c STATIC LIBRARIES sched_support ${JEMALLOC_ARCHIVE} m ${CMAKE_DL_LIBS})
  else()
    goro_skip(sched.jemalloc libjemalloc-dev)
  endif()
endif()

if(NOT GORO_EXAMPLES)
  return()
endif()

foreach(case agrees_with_coreutils awkward_text links_and_pipes unreadable_files few_descriptors
             progress_only_on_a_terminal usage)
  goro_script_test(sched.wordfreq.${case} wordfreq.sh ${case} $<TARGET_FILE:wordfreq>)
endforeach()

set(result "^Awake. The counter is at [1-9]")
set(demo $<TARGET_FILE:demo_preempt>)
goro_script_test(sched.demo_preempt.finishes demo.sh finishes ${result} ${demo})
goro_script_test(sched.demo_preempt.finishes_as_in_go demo.sh finishes ${result} ${demo}
  ENVIRONMENT GORO_DEBUG=migrate=1,preemptsignal=tgkill)
goro_script_test(sched.demo_preempt.hangs_without_preemption demo.sh hangs ^Starting ${demo}
  ENVIRONMENT GORO_DEBUG=asyncpreemptoff=1)
