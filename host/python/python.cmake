# The package _ipuemu_native: cffi's declarations, with the library and the programs beside them.
# A wheel holds copies. In a build folder, python/ holds links, for PYTHONPATH to find.

if(SKBUILD)
  find_package(Python REQUIRED COMPONENTS Interpreter)
  set(binding_python ${Python_EXECUTABLE})
else()
  set(binding_python ${IPUEMU_TEST_PYTHON})
endif()

set(native_dir ${PROJECT_BINARY_DIR}/python/_ipuemu_native)
file(MAKE_DIRECTORY ${native_dir})
file(CREATE_LINK ../../bin ${native_dir}/bin SYMBOLIC)
file(CREATE_LINK ../../lib ${native_dir}/lib SYMBOLIC)

list(TRANSFORM public_include_dirs APPEND /ipuemu/*.h OUTPUT_VARIABLE header_patterns)
file(GLOB bound_headers CONFIGURE_DEPENDS ${header_patterns})
add_custom_command(OUTPUT ${native_dir}/__init__.py VERBATIM
  DEPENDS ${CMAKE_CURRENT_LIST_DIR}/declare.py ${bound_headers}
  COMMAND ${binding_python} ${CMAKE_CURRENT_LIST_DIR}/declare.py ${native_dir}/__init__.py
          ${CMAKE_C_COMPILER} ${public_include_dirs})
add_custom_target(ipuemu-python ALL DEPENDS ${native_dir}/__init__.py)
add_dependencies(ipuemu-python ipuemu ipuemu-cli ipuemu-node)

if(SKBUILD)
  # A wheel cannot hold links, so the library has its soname and no other.
  set_property(TARGET ipuemu PROPERTY VERSION)
  set_target_properties(ipuemu PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  set_target_properties(ipuemu-cli ipuemu-node PROPERTIES INSTALL_RPATH $ORIGIN/../lib)
  install(TARGETS ipuemu ipuemu-cli ipuemu-node
          LIBRARY DESTINATION _ipuemu_native/lib COMPONENT python NAMELINK_SKIP
          RUNTIME DESTINATION _ipuemu_native/bin COMPONENT python)
  install(FILES ${native_dir}/__init__.py DESTINATION _ipuemu_native COMPONENT python)
  install(FILES ${CMAKE_CURRENT_LIST_DIR}/commands.py DESTINATION _ipuemu_native COMPONENT python)
endif()
