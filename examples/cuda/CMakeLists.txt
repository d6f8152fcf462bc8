cmake_minimum_required(VERSION 3.22)
project(cuda_buffer LANGUAGES CXX)

find_package(tenspect REQUIRED)
find_package(CUDAToolkit REQUIRED)
add_executable(cuda_buffer cuda_buffer.cpp)
target_link_libraries(cuda_buffer PRIVATE tenspect::tenspect CUDA::cudart_static)
