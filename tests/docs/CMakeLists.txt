# A test for each page that holds a complete program. CONTRIBUTING.md gives the convention.
if(NOT GORO_PLAIN_BUILD)
  return()
endif()

file(GLOB_RECURSE pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/docs/*.md)
list(APPEND pages ${PROJECT_SOURCE_DIR}/README.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${pages})
set(compile ${CMAKE_C_COMPILER} -I${PROJECT_SOURCE_DIR}/include $<TARGET_FILE:goro>
  -Wl,-rpath,$<TARGET_FILE_DIR:goro>)
foreach(page ${pages})
  file(STRINGS ${page} programs REGEX "^ *int main\\(")
  get_filename_component(name ${page} NAME_WE)
  # A page that is named after a companion links it.
  set(companion "")
  if(name IN_LIST GORO_COMPANIONS)
    set(companion -I${PROJECT_SOURCE_DIR}/companions/${name}/include $<TARGET_FILE:goro::${name}_shared>
      -Wl,-rpath,$<TARGET_FILE_DIR:goro::${name}_shared> ${goro_${name}_module_CFLAGS} ${goro_${name}_module_LDFLAGS})
  elseif(EXISTS ${PROJECT_SOURCE_DIR}/companions/${name})
    continue() # its own tests say which package is missing
  endif()
  if(programs)
    goro_script_test(docs.${name} programs.sh ${page} ${compile} ${companion} TIMEOUT 120)
  endif()
endforeach()

goro_script_test(docs.mistakes_are_caught mistakes.sh ${compile})
