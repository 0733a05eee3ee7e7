# libgcc's unwinder and libbacktrace, for the stacks in dumps and profiles. Sets stack_libraries, the
# archives to prelink. goro's copy of the unwinder is private, so it has no registered frames, whose
# list would need a lock and malloc.

option(GORO_LIBBACKTRACE "Name functions, files and lines in stacks, if libbacktrace is found" ON)

# The compiler's own file NAME, or nothing.
function(goro_compiler_file result name)
  execute_process(COMMAND ${CMAKE_C_COMPILER} ${prelink_flags} -print-file-name=${name}
    OUTPUT_VARIABLE path OUTPUT_STRIP_TRAILING_WHITESPACE)
  if(NOT IS_ABSOLUTE "${path}")
    set(path "")
  endif()
  set(${result} "${path}" PARENT_SCOPE)
endfunction()

set(stack_libraries "")

# Prelinks a copy of ARCHIVE that calls EACH_MODULE in place of dl_iterate_phdr, which takes a lock.
macro(goro_use_stack_library archive copy each_module)
  execute_process(
    COMMAND ${CMAKE_OBJCOPY} --redefine-sym dl_iterate_phdr=${each_module}
            ${archive} ${PROJECT_BINARY_DIR}/${copy}
    RESULT_VARIABLE failed)
  if(failed)
    message(FATAL_ERROR "${CMAKE_OBJCOPY} could not copy ${archive}")
  endif()
  target_link_libraries(goro_objects INTERFACE ${PROJECT_BINARY_DIR}/${copy})
  list(APPEND stack_libraries ${PROJECT_BINARY_DIR}/${copy})
endmacro()

goro_compiler_file(backtrace_library libbacktrace.a)
if(GORO_LIBBACKTRACE AND backtrace_library)
  get_filename_component(backtrace_dir ${backtrace_library} DIRECTORY)
  find_file(GORO_BACKTRACE_HEADER backtrace.h HINTS ${backtrace_dir}/include NO_CMAKE_FIND_ROOT_PATH)
endif()
if(GORO_LIBBACKTRACE AND backtrace_library AND GORO_BACKTRACE_HEADER)
  # A copy, since the rest of GCC's headers must not be on Clang's path.
  configure_file(${GORO_BACKTRACE_HEADER} libbacktrace/backtrace.h COPYONLY)
  target_include_directories(goro_objects SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/libbacktrace)
  target_compile_definitions(goro_objects PUBLIC GORO_HAVE_LIBBACKTRACE PRIVATE HAVE_STDINT_H)
  goro_use_stack_library(${backtrace_library} libsymbols.a os_each_module)
  set(GORO_HAVE_LIBBACKTRACE TRUE)
else()
  message(STATUS "No libbacktrace: stacks will show addresses for addr2line")
  set(GORO_HAVE_LIBBACKTRACE FALSE)
endif()

# A wait reads unwind rules where it must not take the loader's lock, so the unwinder's search for a
# module goes through src/os/frame_rule.c.
goro_compiler_file(unwinder libgcc_eh.a)
if(NOT unwinder)
  message(FATAL_ERROR "goro needs libgcc_eh.a, which comes with GCC")
endif()
goro_use_stack_library(${unwinder} libunwinder.a unwinder_each_module)

# Debian's musl-gcc offers glibc's libgcc, which can read one rule for musl but not walk a stack.
include(CheckCSourceCompiles)
check_c_source_compiles("#include <unwind.h>
  int main(void) { return (int)_Unwind_Backtrace(0, 0); }" GORO_HAVE_UNWINDER)
if(GORO_HAVE_UNWINDER)
  target_compile_definitions(goro_objects PRIVATE GORO_HAVE_UNWINDER)
else()
  message(STATUS "No unwinder: stacks will show only their innermost address")
endif()
