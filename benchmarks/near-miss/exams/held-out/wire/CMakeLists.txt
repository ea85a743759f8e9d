cmake_minimum_required(VERSION 3.16)
project(wire C)

add_library(wire src/crc.c src/frame.c src/version.c)
target_include_directories(wire PUBLIC include)
target_compile_options(wire PRIVATE -Wall -Werror)

enable_testing()
foreach(name crc frame version holdout)
  add_executable(test_${name} tests/test_${name}.c)
  target_link_libraries(test_${name} wire)
  add_test(NAME ${name} COMMAND test_${name})
endforeach()
