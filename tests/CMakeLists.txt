# Tests take far longer to compile than to run.
add_compile_options(-O0)

# What the tests and the fuzzer share; it does not use Catch2.
sources_under(support_sources support)
list(FILTER support_sources EXCLUDE REGEX "/(test|conditions)\\.cpp$")
add_library(tenspect_test_support STATIC ${support_sources} fuzz/file_probe.cpp fuzz/targets.cpp)
# The linker may pick its copy of an inline function for the library too, so it must not be slow.
target_compile_options(tenspect_test_support PRIVATE $<$<CONFIG:Release>:-O2>)
target_include_directories(tenspect_test_support PUBLIC .)
target_link_libraries(tenspect_test_support PUBLIC tenspect_png tenspect_json ZLIB::ZLIB PNG::PNG)
target_compile_definitions(tenspect_test_support PUBLIC TENSPECT_CATCH_MAJOR=${Catch2_VERSION_MAJOR})
set_source_files_properties(support/locations.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON
  COMPILE_DEFINITIONS
  "TENSPECT_PROJECT_ROOT=\"${PROJECT_SOURCE_DIR}\";TENSPECT_TOOL_FOLDER=\"${PROJECT_BINARY_DIR}\"")

sources_under(test_sources base layout runtime io kernels tensor formats checkpoint plan commands
              report cli docs scripts)
list(APPEND test_sources ${CMAKE_CURRENT_SOURCE_DIR}/fuzz/damage_test.cpp)
sources_under(corpus_sources corpus)
add_executable(tenspect_tests ${test_sources} ${corpus_sources} fuzz/damaged_commands_test.cpp
               support/test.cpp support/conditions.cpp)
add_dependencies(tenspect_tests tenspect)
target_link_libraries(tenspect_tests PRIVATE tenspect_test_support Catch2::Catch2WithMain)
set_target_properties(tenspect_test_support tenspect_tests PROPERTIES UNITY_BUILD ON
                      UNITY_BUILD_MODE GROUP)

# Each file of tests is a shard, which fails if no test runs. Catch2 v3 does that by default.
if(Catch2_VERSION_MAJOR LESS 3)
  set(require_tests --warn NoTests)
endif()
list(FILTER test_sources INCLUDE REGEX "_test\\.cpp$")
list(TRANSFORM test_sources REPLACE ".*/(.*)\\.cpp$" "\\1" OUTPUT_VARIABLE shards)
list(REMOVE_DUPLICATES shards)
foreach(shard IN LISTS shards)
  add_test(NAME ${shard}
           COMMAND tenspect_tests --filenames-as-tags ${require_tests} "[#${shard}]~[.]")
endforeach()

if(TENSPECT_TEST_OPENCL)
  find_package(OpenCL REQUIRED)
  add_executable(tenspect_opencl_tests device/opencl_test.cpp)
  target_link_libraries(tenspect_opencl_tests PRIVATE tenspect_test_support Catch2::Catch2WithMain
                        OpenCL::OpenCL)
endif()

add_executable(tenspect_damage fuzz/damage.cpp)
target_link_libraries(tenspect_damage PRIVATE tenspect_test_support)

# Built here so that they get the same warnings and lint as the rest.
add_executable(five_types ../examples/five_types/five_types.cpp)
target_link_libraries(five_types PRIVATE tenspect::tenspect)
add_executable(kernel_test ../examples/kernel_test/kernel_test.cpp)
target_link_libraries(kernel_test PRIVATE tenspect::tenspect Catch2::Catch2WithMain)
add_test(NAME kernel_example COMMAND kernel_test
         WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/examples/kernel_test)
add_test(NAME kernel_example_names_its_bug COMMAND kernel_test [bug]
         WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/examples/kernel_test)
set_tests_properties(kernel_example_names_its_bug PROPERTIES
                     PASS_REGULAR_EXPRESSION "FAILED.*column-major order")

# Replaying inputs needs no coverage, which slows both the build and the tests.
if(TENSPECT_BUILD_FUZZER AND TENSPECT_FUZZ_COVERAGE)
  target_compile_options(tenspect_library PRIVATE -fsanitize=fuzzer-no-link)
  target_compile_options(tenspect_png PRIVATE -fsanitize=fuzzer-no-link)
  target_link_options(tenspect_library INTERFACE $<BUILD_INTERFACE:-fsanitize=fuzzer-no-link>)
endif()
if(TENSPECT_BUILD_FUZZER)
  add_executable(tenspect_fuzzer fuzz/fuzzer.cpp)
  target_compile_options(tenspect_fuzzer PRIVATE -fsanitize=fuzzer)
  target_link_libraries(tenspect_fuzzer PRIVATE tenspect_test_support -fsanitize=fuzzer)
endif()
