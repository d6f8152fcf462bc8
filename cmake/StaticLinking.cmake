# Links the tool with archives where the system has them. Each shared library adds about 0.1 ms to
# every start, and the C++ runtime 0.6 ms. In a wheel, auditwheel would also put a Python launcher,
# 25 times as slow to start, in front of a tool that needs any library of its bundle.

# Blosc's archive needs Snappy's, and comes before the codecs that it calls.
find_library(snappy_ARCHIVE libsnappy.a)
set(static_candidates ${libdeflate_LINK_LIBRARIES} ${minizip_LINK_LIBRARIES} ${re2_LINK_LIBRARIES}
    ${PNG_LIBRARY_RELEASE})
if(snappy_ARCHIVE)
  list(APPEND static_candidates ${blosc_LINK_LIBRARIES} ${snappy_ARCHIVE})
endif()
list(APPEND static_candidates ${liblz4_LINK_LIBRARIES} ${liblzma_LINK_LIBRARIES}
     ${libzstd_LINK_LIBRARIES} ${BZIP2_LIBRARY_RELEASE})
foreach(library IN LISTS static_candidates)
  string(REGEX REPLACE "\\.so$" ".a" archive "${library}")
  if(EXISTS "${archive}")
    target_link_libraries(tenspect PRIVATE ${archive})
  endif()
endforeach()
target_link_options(tenspect PRIVATE LINKER:--as-needed)

# A shared fmt would load the shared C++ runtime in any case, as the sanitizers do.
if(fmt_VERSION VERSION_GREATER_EQUAL 9 AND fmt_VERSION VERSION_LESS 11 AND NOT TENSPECT_SANITIZE)
  add_library(tenspect_static_fmt STATIC cmake/static_fmt.cpp)
  target_link_libraries(tenspect_static_fmt PRIVATE fmt::fmt)
  target_link_libraries(tenspect PRIVATE tenspect_static_fmt)

  include(CheckLinkerFlag)
  check_linker_flag(CXX "-static-libstdc++;-static-libgcc" has_static_runtime)
  if(has_static_runtime)
    target_link_options(tenspect PRIVATE -static-libstdc++ -static-libgcc)
  endif()
endif()
