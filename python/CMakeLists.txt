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
                      LIBRARY_OUTPUT_DIRECTORY tenspect)

# With links to the Python files beside it, PYTHONPATH=BUILD/python imports the package.
file(GLOB_RECURSE python_files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} tenspect/*.py)
foreach(file IN LISTS python_files)
  cmake_path(GET file PARENT_PATH folder)
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${folder})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${file} ${CMAKE_CURRENT_BINARY_DIR}/${file} SYMBOLIC)
endforeach()

if(SKBUILD)
  # The module cannot link archives as the tool does, since several of Debian's are not
  # position-independent. auditwheel bundles its shared libraries.
  set_target_properties(tenspect _native PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS _native DESTINATION tenspect)
  install(TARGETS tenspect DESTINATION ${SKBUILD_SCRIPTS_DIR})

  include(Licences.cmake)
  get_target_property(fmt_library fmt::fmt LOCATION)
  install_licences(${SKBUILD_METADATA_DIR}/licenses ${static_candidates} ${blosc_LINK_LIBRARIES}
                   ${PNG_LIBRARY_RELEASE} ${fmt_library} ${required_headers})
endif()
