add_library(sync_support OBJECT support.c ../sched/support.c)
target_include_directories(sync_support PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(sync_support PRIVATE test_support)

foreach(topic cancel cancellable chan corners fatal groups hooks lazy_timers lifetime locks nesting
              property scope select semaphore spread_readers stopped tasks timer wait_on)
  goro_test(${topic}.c LIBRARIES sync_support)
endforeach()

goro_script_test(sync.typed.c typed.sh ${PROJECT_SOURCE_DIR}/include ${CMAKE_C_COMPILER} -xc -std=c11)
if(CMAKE_CXX_COMPILER)
  goro_script_test(sync.typed.cxx typed.sh
    ${PROJECT_SOURCE_DIR}/include ${CMAKE_CXX_COMPILER} -xc++ -std=c++17)
endif()
