foreach(program test_jobs test_overlap test_replicas)
  ipuemu_test(${program}.threads COMMAND ${program})
endforeach()

foreach(isa portable avx2)
  ipuemu_test(test_codec.${isa} COMMAND test_codec ENVIRONMENT IPUEMU_ISA=${isa})
endforeach()

add_executable(troubled_client mpi/troubled_client.c)
target_link_libraries(troubled_client PRIVATE ipuemu)
add_executable(rank_faults mpi/rank_faults.c)
target_link_libraries(rank_faults PRIVATE test_support)
ipuemu_test(rank_faults COMMAND rank_faults ${mpirun} 5 $<TARGET_FILE:troubled_client> LABELS mpi)
