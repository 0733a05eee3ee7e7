# fast_paths.py has CMake include this in its own build, to add a file to the workloads' program.
cmake_language(DEFER CALL target_sources bench_goro PRIVATE
  ${PROJECT_SOURCE_DIR}/bench/fast_paths_warm_up.c)
