if(IPUEMU_TEST_PYTHON)
  set(pytest ${IPUEMU_TEST_PYTHON} -B -m pytest -q -p no:cacheprovider)
  set(training_environment IPUEMU=${PROJECT_BINARY_DIR}/bin/ipuemu
      PYTHONPATH=${PROJECT_SOURCE_DIR}/host/python:${PROJECT_BINARY_DIR}/python)
  foreach(suite batch_slices equations same_bits random_layouts streaming sessions command)
    ipuemu_test(training.${suite} COMMAND ${pytest} ${CMAKE_CURRENT_LIST_DIR}/test_${suite}.py
                LABELS python ENVIRONMENT ${training_environment})
  endforeach()
endif()
