cmake_minimum_required(VERSION 3.16)
project(ranges C)

find_package(rocprofiler-sdk-roctx 1.0 REQUIRED NO_CMAKE_SYSTEM_PATH)

add_executable(ranges ../ranges.c)
target_compile_definitions(ranges PRIVATE "HEADER=<rocprofiler-sdk-roctx/roctx.h>")
target_link_libraries(ranges PRIVATE rocprofiler-sdk-roctx::rocprofiler-sdk-roctx)
