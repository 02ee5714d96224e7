# Every examples/*.c checks its own results, on threads and as one host with three IPUs.
file(GLOB example_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/examples/*.c)
foreach(source ${example_sources})
  get_filename_component(name ${source} NAME_WE)
  add_executable(example_${name} ${source})
  set_target_properties(example_${name} PROPERTIES OUTPUT_NAME ${name}
                        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)
  target_link_libraries(example_${name} PRIVATE ipuemu m)
  ipuemu_test(example_${name}.threads COMMAND example_${name})
  ipuemu_test(example_${name}.mpi COMMAND ${mpirun} 4 $<TARGET_FILE:example_${name}> LABELS mpi)
  set_tests_properties(example_${name}.threads example_${name}.mpi PROPERTIES
                       WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endforeach()
