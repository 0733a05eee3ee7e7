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
  if(programs)
    get_filename_component(name ${page} NAME_WE)
    goro_script_test(docs.${name} programs.sh ${page} ${compile} TIMEOUT 120)
  endif()
endforeach()

goro_script_test(docs.mistakes_are_caught mistakes.sh ${compile})
