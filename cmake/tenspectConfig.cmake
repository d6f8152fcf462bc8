# Defines tenspect::tenspect, a static library, with the libraries that it links.

include(CMakeFindDependencyMacro)
find_dependency(Threads)
find_dependency(Iconv)
find_dependency(fmt)
find_dependency(ZLIB)
find_dependency(BZip2)
find_dependency(PkgConfig)
foreach(tenspect_module libdeflate blosc liblz4 liblzma libzstd minizip re2)
  pkg_check_modules(${tenspect_module} QUIET IMPORTED_TARGET ${tenspect_module})
  if(NOT ${tenspect_module}_FOUND)
    set(tenspect_FOUND FALSE)
    set(tenspect_NOT_FOUND_MESSAGE "tenspect needs the development package of ${tenspect_module}")
    return()
  endif()
endforeach()

include(${CMAKE_CURRENT_LIST_DIR}/tenspectTargets.cmake)
