# Defines tenspect::tenspect, a static library, with the libraries that it links.

include(CMakeFindDependencyMacro)
find_dependency(Threads)
find_dependency(Iconv)
find_dependency(fmt)
find_dependency(ZLIB)
find_dependency(PkgConfig)
pkg_check_modules(minizip QUIET IMPORTED_TARGET minizip)
pkg_check_modules(re2 QUIET IMPORTED_TARGET re2)
if(NOT minizip_FOUND OR NOT re2_FOUND)
  set(tenspect_FOUND FALSE)
  set(tenspect_NOT_FOUND_MESSAGE "tenspect needs minizip and RE2 (libminizip-dev, libre2-dev)")
  return()
endif()

include(${CMAKE_CURRENT_LIST_DIR}/tenspectTargets.cmake)
