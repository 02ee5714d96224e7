if(IPUEMU_TEST_PYTHON)
  set(pytest ${IPUEMU_TEST_PYTHON} -B -m pytest -q -p no:cacheprovider)
  set(python_environment IPUEMU=${PROJECT_BINARY_DIR}/bin/ipuemu
      PYTHONPATH=${PROJECT_SOURCE_DIR}/host/python:${PROJECT_BINARY_DIR}/python)
  foreach(suite acceptance ipuemu popart popxl)
    ipuemu_test(python.${suite} COMMAND ${pytest} ${CMAKE_CURRENT_LIST_DIR}/${suite}_tests
                LABELS python ENVIRONMENT ${python_environment})
  endforeach()
  ipuemu_test(python.acceptance.mpi LABELS python mpi
              COMMAND $<TARGET_FILE:ipuemu-cli> launch --ipus 3 --
                      ${pytest} ${CMAKE_CURRENT_LIST_DIR}/acceptance_tests
              ENVIRONMENT ${python_environment} IPUEMU_TEST_TRANSPORT=mpi)
endif()
