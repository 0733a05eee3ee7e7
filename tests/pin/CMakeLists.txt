# When a goroutine keeps its thread across a wait.

add_library(pin_support STATIC support.c)
target_link_libraries(pin_support PUBLIC test_support ${CMAKE_DL_LIBS})
target_include_directories(pin_support PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_compile_definitions(pin_support PRIVATE LIBRARY_FOLDER="${CMAKE_CURRENT_BINARY_DIR}")

foreach(kind stateless thread_local identity dependent)
  add_library(pin_${kind} SHARED library.c)
  target_link_libraries(pin_${kind} PRIVATE Threads::Threads)
  add_dependencies(pin_support pin_${kind})
endforeach()
target_compile_definitions(pin_thread_local PRIVATE WITH_THREAD_LOCAL)
target_compile_definitions(pin_identity PRIVATE WITH_THREAD_IDENTITY)
target_compile_definitions(pin_dependent PRIVATE FRAME_SIZE=72)
target_link_libraries(pin_dependent PRIVATE -Wl,--no-as-needed pin_identity)

goro_test(locks.c LIBRARIES pin_support)
goro_test(callbacks.c LIBRARIES pin_support)
goro_test(always_move.c LIBRARIES pin_support ENVIRONMENT GORO_DEBUG=alwaysmove=1)

# The sanitizers bring C++ in from the start, and need it there.
if(CMAKE_CXX_COMPILER AND NOT GORO_SANITIZE)
  foreach(plugin pin_catching pin_catching_alone)
    add_library(${plugin} MODULE catching_plugin.cpp)
    target_link_libraries(${plugin} PRIVATE goro)
  endforeach()
  target_link_options(pin_catching_alone PRIVATE -static-libstdc++)
  goro_test(late_cxx.c LIBRARIES pin_support)
  add_dependencies(test_pin_late_cxx pin_catching pin_catching_alone)
endif()

if(NOT GORO_PLAIN_BUILD)
  return()
endif()

goro_script_test(pin.linked linked.sh ${CMAKE_C_COMPILER} ${PROJECT_SOURCE_DIR}/include
  $<TARGET_FILE_DIR:goro> ${GORO_LOADER_FLAGS} ${GORO_WRAP_FLAGS})

find_library(GORO_SQLITE_SHARED sqlite3)
find_library(GORO_SQLITE_STATIC libsqlite3.a)
if(GORO_SQLITE_SHARED AND GORO_SQLITE_STATIC)
  goro_test(sqlite.c LIBRARIES pin_support ${GORO_SQLITE_SHARED})
  add_executable(pin_sqlite_static sqlite.c)
  target_link_libraries(pin_sqlite_static PRIVATE pin_support goro_static ${GORO_SQLITE_STATIC} m)
  goro_script_test(pin.sqlite.static $<TARGET_FILE:pin_sqlite_static>
    a_row_callback_sends_on_a_channel)
else()
  goro_skip(pin.sqlite libsqlite3-dev)
endif()

# GCC's comes with the compiler.
if(CMAKE_C_COMPILER_ID STREQUAL GNU)
  goro_test(openmp.c LIBRARIES pin_support -fopenmp ENVIRONMENT OMP_WAIT_POLICY=passive)
  target_compile_options(test_pin_openmp PRIVATE -fopenmp)
endif()

if(CMAKE_CXX_COMPILER)
  find_package(spdlog QUIET)
endif()
if(spdlog_FOUND)
  goro_test(cxx_locks.cpp LIBRARIES pin_support spdlog::spdlog)
else()
  goro_skip(pin.cxx_locks libspdlog-dev)
endif()
