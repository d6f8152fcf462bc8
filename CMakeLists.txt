cmake_minimum_required(VERSION 3.22)
project(tenspect VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "Inspect, plan, stack, compare and convert tensors without Python")

option(TENSPECT_BUILD_TESTS "Build the tests" OFF)
option(TENSPECT_BUILD_PYTHON "Build the Python module; needs nanobind" OFF)
option(TENSPECT_BUILD_FUZZER "Build the fuzzer with the tests; needs Clang" OFF)
option(TENSPECT_FUZZ_COVERAGE "With the fuzzer, instrument the library to guide it" ON)
option(TENSPECT_TEST_OPENCL "Also test device tensors through OpenCL" OFF)
set(TENSPECT_SANITIZE "" CACHE STRING "Sanitizers, such as address,undefined or thread")
option(TENSPECT_UNITY_BUILD "Compile each folder of src as one unit, several times faster" ON)
option(TENSPECT_PRECOMPILE_HEADERS "Precompile the standard headers; needs Clang" OFF)
option(TENSPECT_WARNINGS_AS_ERRORS "Fail on any compiler warning" OFF)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

include(GNUInstallDirs)
include(cmake/Dependencies.cmake)

# Fused multiply-adds are written out where they are wanted, so that decoders stay bit-exact.
add_compile_options(-ffp-contract=off -Wall -Wextra -Wshadow -Wconversion -Wno-sign-conversion
                    -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # GCC 12 reports these inside std::string, std::optional and std::variant in correct code.
  add_compile_options(-Wno-restrict -Wno-maybe-uninitialized)
  # In position-independent code, GCC would otherwise inline no function that has external linkage.
  add_compile_options(-fno-semantic-interposition)
endif()
if(TENSPECT_WARNINGS_AS_ERRORS)
  add_compile_options(-Werror)
endif()
if(TENSPECT_SANITIZE)
  add_compile_options(-fsanitize=${TENSPECT_SANITIZE} -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS)
  # That check opens a pipe to probe memory, which the sandbox's child may not.
  add_compile_options(-fno-sanitize=vptr)
  add_link_options(-fsanitize=${TENSPECT_SANITIZE})
endif()

# Lists the sources under some folders, and makes each folder one unit of a unity build.
function(sources_under result)
  list(TRANSFORM ARGN APPEND /*.cpp)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${ARGN})
  foreach(source IN LISTS sources)
    cmake_path(RELATIVE_PATH source OUTPUT_VARIABLE relative)
    cmake_path(GET relative PARENT_PATH folder)
    string(MAKE_C_IDENTIFIER ${folder} group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
  set(${result} ${sources} PARENT_SCOPE)
endfunction()

sources_under(library_sources src/base src/layout src/runtime src/io src/kernels src/tensor
              src/formats src/checkpoint src/plan src/commands src/report)
# Only the tool writes pictures, so the installed library does not need libpng.
set(png_pattern "/report/picture/(canvas|dot_font|error_bars|heat_map_png)\\.cpp$")
set(png_sources ${library_sources})
list(FILTER png_sources INCLUDE REGEX ${png_pattern})
list(FILTER library_sources EXCLUDE REGEX ${png_pattern})
add_library(tenspect_library STATIC ${library_sources})
add_library(tenspect::tenspect ALIAS tenspect_library)
set_target_properties(tenspect_library PROPERTIES OUTPUT_NAME tenspect EXPORT_NAME tenspect)
target_compile_features(tenspect_library PUBLIC cxx_std_20)
target_include_directories(tenspect_library PRIVATE src PUBLIC
                           $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                           $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(tenspect_library PUBLIC fmt::fmt PRIVATE
                      Threads::Threads Iconv::Iconv ZLIB::ZLIB PkgConfig::libdeflate PkgConfig::minizip
                      BZip2::BZip2 PkgConfig::blosc PkgConfig::liblz4 PkgConfig::liblzma
                      PkgConfig::libzstd PkgConfig::re2 ${CMAKE_DL_LIBS}
                      "$<BUILD_INTERFACE:tenspect_json;tenspect_highway>"
                      "$<BUILD_INTERFACE:tenspect_utf8cpp;tenspect_curl;tenspect_flatbuffers>")

# Unoptimised vector code is too slow even for tests, and errno keeps square roots from vectorising.
# Highway's assertions, which sanitizers switch on, would need its shared library.
sources_under(kernel_sources src/kernels)
set_source_files_properties(${kernel_sources} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON
                            COMPILE_DEFINITIONS HWY_IS_DEBUG_BUILD=0
                            COMPILE_OPTIONS "-fno-math-errno;$<$<NOT:$<CONFIG:Release>>:-O1>")

add_library(tenspect_png STATIC ${png_sources})
target_include_directories(tenspect_png PUBLIC src)
target_link_libraries(tenspect_png PUBLIC tenspect_library PRIVATE PNG::PNG)

# The commands and their flags, which the tool and the Python module share.
sources_under(cli_sources src/cli)
list(FILTER cli_sources EXCLUDE REGEX "/main\\.cpp$")
add_library(tenspect_cli STATIC ${cli_sources})
target_link_libraries(tenspect_cli PUBLIC tenspect_png PRIVATE tenspect_cli11)
target_compile_definitions(tenspect_cli PUBLIC TENSPECT_VERSION="${PROJECT_VERSION}")

add_executable(tenspect src/cli/main.cpp)
target_link_libraries(tenspect PRIVATE tenspect_cli tenspect_png tenspect_library)
include(cmake/StaticLinking.cmake)

set_target_properties(tenspect_library tenspect_png tenspect_cli PROPERTIES
                      POSITION_INDEPENDENT_CODE ON UNITY_BUILD ${TENSPECT_UNITY_BUILD}
                      UNITY_BUILD_MODE GROUP)
# CLI11 is slow to compile, so its one user stands alone.
set_source_files_properties(src/cli/parser.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

if(TENSPECT_PRECOMPILE_HEADERS)
  # Without unity builds, these take most of the time. The timestamp would defeat ccache.
  foreach(target tenspect_library tenspect_cli)
    target_precompile_headers(${target} PRIVATE <algorithm> <cmath> <functional> <map> <memory>
                              <optional> <span> <string> <variant> <vector> <fmt/format.h>)
    target_compile_options(${target} PRIVATE "SHELL:-Xclang -fno-pch-timestamp")
  endforeach()
  set_source_files_properties(${kernel_sources} PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
endif()

if(TENSPECT_BUILD_PYTHON)
  add_subdirectory(python)
endif()
if(NOT SKBUILD)
  include(cmake/Install.cmake)
endif()

if(TENSPECT_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
