# These share the helpers of the scheduler's tests.
add_library(collect_support OBJECT ../sched/support.c)
target_include_directories(collect_support PUBLIC ../sched PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(collect_support PRIVATE test_support)

foreach(topic holders locals markers proc_pin safepoints thread_wrapper)
  goro_test(${topic}.c LIBRARIES collect_support)
endforeach()

# Boehm reads whole stacks and data segments, and stops threads behind a sanitizer's back.
if(GORO_PLAIN_BUILD)
  if(TARGET goro::gc)
    goro_test(boehm.c TIMEOUT 180 LIBRARIES collect_support goro::gc_shared)
    goro_test(boehm_static.c STATIC LIBRARIES collect_support goro::gc_static)
    goro_test(boehm_states.c LIBRARIES collect_support goro::gc_shared)
    foreach(stem boehm boehm_states boehm_static)
      target_sources(test_collect_${stem} PRIVATE boehm_mutators.c)
    endforeach()
  else()
    goro_skip(collect.boehm libgc-dev)
  endif()
endif()

if(GORO_EXAMPLES)
  set(result "^16383 nodes are reachable, and the collector kept 16383")
  set(demo $<TARGET_FILE:demo_gc>)
  foreach(procs 1 2 8)
    goro_script_test(collect.demo.finishes.p${procs} ../sched/demo.sh finishes ${result} ${demo}
      ENVIRONMENT GORO_MAXPROCS=${procs})
  endforeach()
  goro_script_test(collect.demo.finishes_as_in_go ../sched/demo.sh finishes ${result} ${demo}
    ENVIRONMENT GORO_DEBUG=migrate=1,preemptsignal=tgkill)
  goro_script_test(collect.demo.hangs_without_preemption ../sched/demo.sh hangs ^Starting ${demo}
    ENVIRONMENT GORO_DEBUG=asyncpreemptoff=1)
endif()
