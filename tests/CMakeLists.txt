sources_under(test_sources support core io kernels tensor formats ops report cli corpus)
add_executable(tenspect_tests ${test_sources})
add_dependencies(tenspect_tests tenspect)
target_include_directories(tenspect_tests PRIVATE .)
target_compile_definitions(tenspect_tests PRIVATE TENSPECT_CATCH_MAJOR=${Catch2_VERSION_MAJOR})
target_link_libraries(tenspect_tests PRIVATE tenspect_report tenspect_json ZLIB::ZLIB PNG::PNG
                      $<IF:$<TARGET_EXISTS:Catch2::Catch2WithMain>,Catch2::Catch2WithMain,Catch2::Catch2>)
# Tests take far longer to compile than to run.
target_compile_options(tenspect_tests PRIVATE -O0)
set_source_files_properties(support/locations.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON
  COMPILE_DEFINITIONS
  "TENSPECT_PROJECT_ROOT=\"${PROJECT_SOURCE_DIR}\";TENSPECT_TOOL_FOLDER=\"${PROJECT_BINARY_DIR}\"")

add_test(NAME tenspect_tests COMMAND tenspect_tests)
