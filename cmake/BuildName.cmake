# Run as a script. Writes OUTPUT, a C file that names this build by VERSION and a digest of the
# library's sources in ROOT, so that ranks built from different sources can refuse each other.

file(GLOB_RECURSE files RELATIVE ${ROOT} ${ROOT}/proto/*.proto ${ROOT}/runtime/*.[ch]
     ${ROOT}/compiler/*.[ch] ${ROOT}/ipu_node/*.[ch] ${ROOT}/host/*.[ch])
set(digests "")
foreach(file ${files})
  file(SHA1 ${ROOT}/${file} digest)
  string(APPEND digests ${digest})
endforeach()
string(SHA1 digest "${digests}")
string(SUBSTRING ${digest} 0 12 digest)
file(WRITE ${OUTPUT} "const char ipu_build_name[] = \"${VERSION} (${digest})\";\n")
