# Finds every library, and names all the missing packages at once.

set(missing_packages "")

macro(require_cmake_package name debian_package)
  find_package(${name} QUIET)
  if(NOT ${name}_FOUND)
    list(APPEND missing_packages ${debian_package})
  endif()
endmacro()

# Makes the target tenspect_<name> for a library that is used through its headers alone.
macro(require_header name header debian_package)
  find_path(${name}_INCLUDE_DIR ${header} PATH_SUFFIXES ${name})
  if(${name}_INCLUDE_DIR)
    add_library(tenspect_${name} INTERFACE IMPORTED)
    target_include_directories(tenspect_${name} INTERFACE ${${name}_INCLUDE_DIR})
  else()
    list(APPEND missing_packages ${debian_package})
  endif()
endmacro()

macro(require_pkg_config name debian_package)
  if(PKG_CONFIG_FOUND)
    pkg_check_modules(${name} QUIET IMPORTED_TARGET ${name})
    if(NOT ${name}_FOUND)
      list(APPEND missing_packages ${debian_package})
    endif()
  endif()
endmacro()

find_package(Threads REQUIRED)
find_package(Iconv REQUIRED)
find_package(PkgConfig QUIET)
if(NOT PKG_CONFIG_FOUND)
  list(APPEND missing_packages pkg-config)
endif()

require_cmake_package(fmt libfmt-dev)
require_cmake_package(ZLIB zlib1g-dev)
require_cmake_package(PNG libpng-dev)
require_pkg_config(libdeflate libdeflate-dev)
require_pkg_config(minizip libminizip-dev)
require_pkg_config(re2 libre2-dev)
require_header(cli11 CLI/CLI.hpp libcli11-dev)
require_header(json nlohmann/json.hpp nlohmann-json3-dev)
require_header(highway hwy/highway.h libhwy-dev)
require_header(utf8cpp utf8.h libutfcpp-dev)
if(TENSPECT_BUILD_TESTS)
  require_cmake_package(Catch2 "catch2 (libcatch2-dev on newer systems)")
endif()

# Each shared library adds about 0.1 ms to every start, so the tool takes these from their archives
# where the system has them. None of them parses a file.
set(static_archives "")
foreach(name libdeflate minizip re2)
  string(REGEX REPLACE "\\.so(;.*)?$" ".a" archive "${${name}_LINK_LIBRARIES}")
  if(EXISTS "${archive}")
    list(APPEND static_archives ${archive})
  endif()
endforeach()

if(missing_packages)
  list(JOIN missing_packages " " missing_packages)
  message(FATAL_ERROR "These Debian or Ubuntu packages are missing: ${missing_packages}\n"
                      "scripts/build installs them; environment.yml lists them for conda-forge.")
endif()
