# A user's project. It fetches goro from GORO_GIT_URL if that is set, and else finds it installed.
# COMPANIONS lists those to try too.
cmake_minimum_required(VERSION 3.18)
project(consumer C)

if(GORO_GIT_URL)
  include(FetchContent)
  FetchContent_Declare(goro GIT_REPOSITORY ${GORO_GIT_URL} GIT_TAG release)
  FetchContent_MakeAvailable(goro)
else()
  find_package(goro 0.2 REQUIRED COMPONENTS ${COMPANIONS})
endif()

foreach(kind goro shared static)
  add_executable(program_${kind} program.c workload.c)
  target_link_libraries(program_${kind} PRIVATE goro::${kind})
  add_library(plugin_${kind} MODULE workload.c)
  target_link_libraries(plugin_${kind} PRIVATE goro::${kind})
endforeach()

foreach(name ${COMPANIONS})
  foreach(target ${name} ${name}_shared ${name}_static)
    add_executable(${target} ${name}.c)
    target_link_libraries(${target} PRIVATE goro::${target})
  endforeach()
endforeach()
