# The extension module, and what a wheel holds besides the Python files.

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

# nanobind's own sources are not written to our warnings.
get_directory_property(project_options COMPILE_OPTIONS)
set_directory_properties(PROPERTIES COMPILE_OPTIONS "")

sources_under(native_sources native)
nanobind_add_module(_native STABLE_ABI NB_SUPPRESS_WARNINGS ${native_sources})
target_compile_options(_native PRIVATE ${project_options})
target_link_libraries(_native PRIVATE tenspect_cli)
# The library's symbols must not meet another module's copies of them.
target_link_options(_native PRIVATE LINKER:--exclude-libs,ALL LINKER:--as-needed)
set_target_properties(_native PROPERTIES UNITY_BUILD ${TENSPECT_UNITY_BUILD} UNITY_BUILD_MODE GROUP
                      LIBRARY_OUTPUT_DIRECTORY tenspect INSTALL_RPATH_USE_LINK_PATH ON)

# With links to the Python files beside it, PYTHONPATH=BUILD/python imports the package.
file(GLOB python_files CONFIGURE_DEPENDS tenspect/*.py)
file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/tenspect)
foreach(file IN LISTS python_files)
  cmake_path(GET file FILENAME name)
  file(CREATE_LINK ${file} ${CMAKE_CURRENT_BINARY_DIR}/tenspect/${name} SYMBOLIC)
endforeach()

if(SKBUILD)
  install(TARGETS _native DESTINATION tenspect)
  install(TARGETS tenspect DESTINATION ${SKBUILD_SCRIPTS_DIR})
endif()
