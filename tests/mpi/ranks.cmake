foreach(program test_jobs test_overlap test_replicas)
  ipuemu_test(${program}.threads COMMAND ${program})
endforeach()

foreach(isa portable avx2)
  ipuemu_test(test_codec.${isa} COMMAND test_codec ENVIRONMENT IPUEMU_ISA=${isa})
endforeach()
