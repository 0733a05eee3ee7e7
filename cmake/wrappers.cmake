# Links the wrappers of libc's functions (src/os/wrap.h). libgoro.so exports each under libc's name.
# GORO_WRAP_FLAGS are for whatever links libgoro.a.

include(CheckSymbolExists)
check_symbol_exists(__GLIBC__ limits.h GORO_ON_GLIBC)
if(GORO_ON_GLIBC)
  set(wrapper_line "^(LIBC|GLIBC)_WRAPPER\\([^,]+, ([a-z0-9_]+),.*")
else()
  set(wrapper_line "^(LIBC|MUSL)_WRAPPER\\([^,]+, ([a-z0-9_]+),.*")
endif()

set(GORO_WRAPPED "")
foreach(source ${sources})
  file(STRINGS ${source} names REGEX "${wrapper_line}")
  if(names)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
    list(TRANSFORM names REPLACE "${wrapper_line}" "\\2")
    list(APPEND GORO_WRAPPED ${names})
  endif()
endforeach()

set(GORO_WRAP_FLAGS "")
foreach(name ${GORO_WRAPPED})
  target_link_options(goro PRIVATE -Wl,--defsym=${name}=__wrap_${name})
  # goro's own reference is weak, and would not bring the function in from libc.a.
  list(APPEND GORO_WRAP_FLAGS -Wl,--wrap=${name},--undefined=${name})
endforeach()
target_link_options(goro_static INTERFACE ${GORO_WRAP_FLAGS})
