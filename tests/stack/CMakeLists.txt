add_library(stack_support OBJECT support.c)
target_include_directories(stack_support PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(stack_support PRIVATE test_support)

foreach(topic sizes overflow faults burst cold calls generators)
  goro_test(${topic}.c LIBRARIES stack_support)
endforeach()
if(GORO_STACK_PROBES)
  target_compile_definitions(test_stack_overflow PRIVATE PROBES_FRAMES)
endif()
# As distributions build interpreters: longjmp then refuses to go to a lower address.
if(NOT GORO_SANITIZE)
  target_compile_options(test_stack_calls PRIVATE -O2 -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2)
endif()

# It is stopped at any instruction, and AArch64's PLT has no unwind tables.
target_compile_options(test_stack_generators PRIVATE -fno-plt)

goro_test(sweep_race.c INTERNAL)

if(CMAKE_CXX_COMPILER)
  goro_test(exceptions.cpp)
endif()

goro_test(million.c LIBRARIES stack_support TIMEOUT 180)
if(GORO_PLAIN_BUILD AND NOT GORO_CHECKED)
  target_compile_definitions(test_stack_million PRIVATE IN_FULL)
endif()

# Sanitizers and qemu need mappings of their own, and die without them.
if(GORO_PLAIN_BUILD)
  goro_test(exhaustion.c LIBRARIES stack_support)
  goro_test(moving_guards.c LIBRARIES stack_support)
  goro_test(edges.c LIBRARIES stack_support) # and they have their own frames and signals
  target_compile_options(test_stack_edges PRIVATE -fno-stack-clash-protection)
endif()
