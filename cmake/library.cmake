# The library: goro_objects, prelinked into one object, from which come goro (shared) and
# goro_static. Users link goro::goro, goro::shared or goro::static.

set(THREADS_PREFER_PTHREAD_FLAG ON)
find_package(Threads REQUIRED)

# What the library needs besides libc and threads, by the names that -l takes. Since glibc 2.34
# these two are empty.
set(GORO_SYSTEM_LIBRARIES dl rt)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.c)
list(FILTER sources EXCLUDE REGEX "/src/arch/[^/]+/[^/]+$")
file(GLOB arch_sources CONFIGURE_DEPENDS src/arch/${GORO_ARCH}/*.[cS])
add_library(goro_objects OBJECT ${sources} ${arch_sources})
set_target_properties(goro_objects PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
target_include_directories(goro_objects PUBLIC include)
# With -iquote nothing in src/ can stand in for a <system> header.
target_compile_options(goro_objects PUBLIC -iquote${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(goro_objects PUBLIC _GNU_SOURCE $<$<BOOL:${GORO_CHECKED}>:GORO_CHECKED>)
target_link_libraries(goro_objects PUBLIC Threads::Threads ${GORO_SYSTEM_LIBRARIES})

# No PLT: its stubs would lie outside goro's range of code. Frame pointers: for perf record -g.
set(code_flags -fno-plt -fno-omit-frame-pointer -momit-leaf-frame-pointer -fasynchronous-unwind-tables)
if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES AND NOT CMAKE_C_FLAGS MATCHES "(^| )-O")
  list(APPEND code_flags -O2 -g) # inside a project that has chosen nothing
endif()
set(instrumentation "")
if(GORO_SANITIZE MATCHES thread)
  # ThreadSanitizer must see only the edges that goro promises, not those of its internal locks.
elseif(GORO_SANITIZE)
  set(instrumentation ${GORO_SANITIZER_FLAGS})
endif()
if(GORO_COVERAGE)
  list(APPEND instrumentation --coverage -fprofile-update=atomic)
  target_sources(goro_objects PRIVATE tests/support/coverage.c)
  target_compile_definitions(goro_objects PRIVATE abort=save_coverage_and_abort)
endif()
target_compile_options(goro_objects PRIVATE
  "$<$<COMPILE_LANGUAGE:C>:${code_flags};${instrumentation};${GORO_WARNINGS}>")
target_link_options(goro_objects INTERFACE ${instrumentation})

# Both libraries are made from one object. That puts goro's code in one range of addresses, which
# preemption tells from the program's, and lets the static library hide its internal names too.
# Link-time optimisation ends here, in machine code, so nothing of goro is inlined into a program.
# The compiler's helpers (AArch64's atomics) are taken in, since they run on goro's behalf.
separate_arguments(user_flags UNIX_COMMAND "${CMAKE_C_COMPILER_ARG1} ${CMAKE_C_FLAGS}")
set(prelink_flags ${user_flags})
# These would bring their run-time libraries into the object.
list(FILTER prelink_flags EXCLUDE REGEX "^(-fsanitize|--coverage|-fprofile-)")
if(CMAKE_C_COMPILER_TARGET AND CMAKE_C_COMPILER_ID MATCHES Clang)
  list(APPEND prelink_flags --target=${CMAKE_C_COMPILER_TARGET})
endif()
if(CMAKE_SYSROOT)
  list(APPEND prelink_flags --sysroot=${CMAKE_SYSROOT})
endif()
execute_process(COMMAND ${CMAKE_C_COMPILER} ${prelink_flags} -print-libgcc-file-name
  OUTPUT_VARIABLE compiler_helpers OUTPUT_STRIP_TRAILING_WHITESPACE)
include(${CMAKE_CURRENT_LIST_DIR}/stacks.cmake)
string(TOUPPER "${CMAKE_BUILD_TYPE}" config)
if(CMAKE_INTERPROCEDURAL_OPTIMIZATION OR CMAKE_INTERPROCEDURAL_OPTIMIZATION_${config})
  list(APPEND prelink_flags ${CMAKE_C_COMPILE_OPTIONS_IPO})
  if(CMAKE_C_COMPILER_ID MATCHES Clang)
    list(APPEND prelink_flags -O2) # GCC remembers each function's level; Clang's link does not
  endif()
endif()
if(CMAKE_C_COMPILER_ID STREQUAL GNU AND CMAKE_C_COMPILER_VERSION VERSION_GREATER_EQUAL 9)
  # With several partitions GCC would make static functions global.
  list(APPEND prelink_flags -flinker-output=nolto-rel -flto-partition=one)
endif()

set(prelinked ${PROJECT_BINARY_DIR}/goro.o)
add_custom_command(OUTPUT ${prelinked}
  COMMAND ${CMAKE_C_COMPILER} ${prelink_flags} -fPIC -r -nostdlib
          -T ${PROJECT_SOURCE_DIR}/cmake/prelink.ld
          $<TARGET_OBJECTS:goro_objects> ${stack_libraries} ${compiler_helpers}
          -o ${prelinked}.whole
  COMMAND ${CMAKE_OBJCOPY} --localize-hidden --wildcard --localize-symbol=backtrace_*
          ${prelinked}.whole ${prelinked}
  BYPRODUCTS ${prelinked}.whole
  DEPENDS goro_objects $<TARGET_OBJECTS:goro_objects> cmake/prelink.ld
  COMMENT "Prelinking goro.o"
  COMMAND_EXPAND_LISTS VERBATIM)
add_custom_target(goro_prelink DEPENDS ${prelinked})

# For programs: a frame larger than a stack's guard then touches the guard, and not the next stack.
# Clang has this for AArch64 only from version 18.
include(CheckCCompilerFlag)
check_c_compiler_flag("-Werror -fstack-clash-protection" GORO_HAVE_STACK_PROBES)
if(GORO_HAVE_STACK_PROBES)
  set(GORO_STACK_PROBES -fstack-clash-protection)
endif()

add_library(goro SHARED ${prelinked})
add_library(goro_static STATIC ${prelinked})
foreach(library goro goro_static)
  add_dependencies(${library} goro_prelink)
  set_target_properties(${library} PROPERTIES OUTPUT_NAME goro LINKER_LANGUAGE C)
  target_include_directories(${library} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_compile_options(${library} INTERFACE "$<$<COMPILE_LANGUAGE:C,CXX>:${GORO_STACK_PROBES}>")
  target_link_libraries(${library} PUBLIC Threads::Threads PRIVATE ${GORO_SYSTEM_LIBRARIES})
endforeach()

# For whichever file ends up holding goro's code. nodelete: goro's threads and signal handlers
# outlive a dlclose. now: the lazy binder must not run in a signal handler or on a small stack.
# eh-frame-hdr: goro's unwinder finds its tables by that, which a fully static link leaves out.
set(GORO_LOADER_FLAGS -Wl,-z,nodelete -Wl,-z,now -Wl,--eh-frame-hdr)
target_link_options(goro_static INTERFACE ${GORO_LOADER_FLAGS} ${instrumentation})

set(version_script ${PROJECT_SOURCE_DIR}/cmake/goro.map)
set_target_properties(goro PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR} LINK_DEPENDS ${version_script})
target_link_options(goro PRIVATE ${GORO_LOADER_FLAGS} ${instrumentation}
  LINKER:--version-script,${version_script} LINKER:-z,relro LINKER:-Bsymbolic-functions)

include(${CMAKE_CURRENT_LIST_DIR}/wrappers.cmake)

add_library(goro::shared ALIAS goro)
add_library(goro::static ALIAS goro_static)
if(DEFINED BUILD_SHARED_LIBS AND NOT BUILD_SHARED_LIBS)
  set(GORO_DEFAULT_KIND static)
  add_library(goro::goro ALIAS goro_static)
else()
  set(GORO_DEFAULT_KIND shared)
  add_library(goro::goro ALIAS goro)
endif()
