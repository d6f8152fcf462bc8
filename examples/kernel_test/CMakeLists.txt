cmake_minimum_required(VERSION 3.22)
project(kernel_test LANGUAGES CXX)

find_package(tenspect REQUIRED)
find_package(Catch2 REQUIRED)
add_executable(kernel_test kernel_test.cpp)
target_link_libraries(kernel_test PRIVATE tenspect::tenspect Catch2::Catch2WithMain)
