if(IPUEMU_TEST_PYTHON)
  file(GLOB suites CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/test_*.py)
  foreach(suite ${suites})
    get_filename_component(name ${suite} NAME_WE)
    string(REPLACE "test_" "cli." name ${name})
    ipuemu_test(${name} COMMAND ${IPUEMU_TEST_PYTHON} -B -m pytest -q -p no:cacheprovider ${suite}
                LABELS python ENVIRONMENT IPUEMU=${PROJECT_BINARY_DIR}/bin/ipuemu)
  endforeach()
endif()
