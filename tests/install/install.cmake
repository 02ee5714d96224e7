# A sanitized library links only into sanitized clients.
if(IPUEMU_INSTALL AND NOT IPUEMU_SANITIZE)
  ipuemu_test(install COMMAND ${CMAKE_CURRENT_LIST_DIR}/test_install.sh ${PROJECT_BINARY_DIR} ${mpirun}
              LABELS mpi)
endif()
