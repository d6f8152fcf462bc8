cmake_minimum_required(VERSION 3.22)
project(five_types LANGUAGES CXX)

find_package(tenspect REQUIRED)
add_executable(five_types five_types.cpp)
target_link_libraries(five_types PRIVATE tenspect::tenspect)
