# A user's project. With IPUEMU_SOURCE it builds ipuemu itself; otherwise it finds an installed one.
cmake_minimum_required(VERSION 3.20)
project(client C CXX)

if(IPUEMU_SOURCE)
  add_subdirectory(${IPUEMU_SOURCE} ipuemu)
else()
  find_package(ipuemu 0.1 REQUIRED)
endif()

add_executable(two_ipus two_ipus.c)
target_link_libraries(two_ipus PRIVATE ipuemu::ipuemu)

add_executable(from_cpp from_cpp.cpp)
target_compile_options(from_cpp PRIVATE -Wall -Wextra -Wpedantic -Werror)
target_link_libraries(from_cpp PRIVATE ipuemu::ipuemu)
