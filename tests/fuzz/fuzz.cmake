if(IPUEMU_FUZZ)
  add_library(fuzz_support STATIC fuzz/fuzz.c fuzz/exercise.c fuzz/mutate.c)
  target_link_libraries(fuzz_support PUBLIC test_support ipuemu_internal)

  if(IPUEMU_TEST_PYTHON)
    ipuemu_test(fuzz.seeds COMMAND ${IPUEMU_TEST_PYTHON} -B ${CMAKE_CURRENT_LIST_DIR}/seeds.py seeds
                LABELS fuzz ENVIRONMENT IPUEMU=${PROJECT_BINARY_DIR}/bin/ipuemu
                PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/onnx)
    set_tests_properties(fuzz.seeds PROPERTIES FIXTURES_SETUP fuzz_seeds)
  endif()

  # Builds fuzz_NAME, and tests it on its seeds and on mutations of them, RUNS in all.
  function(ipuemu_fuzz_target name runs)
    add_executable(fuzz_${name} fuzz/fuzz_${name}.c)
    target_link_libraries(fuzz_${name} PRIVATE fuzz_support)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
    if(IPUEMU_TEST_PYTHON)
      ipuemu_test(fuzz.${name} LABELS fuzz COMMAND fuzz_${name} -seed=1 -runs=${runs} -timeout=60
                  -max_len=16384 -verbosity=0 -close_fd_mask=2 seeds/${name})
      set_tests_properties(fuzz.${name} PROPERTIES FIXTURES_REQUIRED fuzz_seeds)
    endif()
  endfunction()

  ipuemu_fuzz_target(array 50000)
  ipuemu_fuzz_target(codec 30000)
  ipuemu_fuzz_target(executable 3000)
  ipuemu_fuzz_target(model 4000)
else()
  # Never built: it tells editors and clang-tidy how these files compile.
  file(GLOB fuzz_sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.c)
  add_library(fuzz_unbuilt OBJECT EXCLUDE_FROM_ALL ${fuzz_sources})
  target_link_libraries(fuzz_unbuilt PRIVATE test_support ipuemu_internal)
endif()
