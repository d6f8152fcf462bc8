name: tenspect
channels:
  - conda-forge
  - nodefaults
dependencies:
  - cxx-compiler
  - cmake
  - make
  - pkg-config
  - blosc
  - bzip2
  - catch2
  - cli11
  - flatbuffers
  - fmt
  - libcurl
  - libhwy
  - libiconv
  - libpng
  - libdeflate
  - liblzma-devel
  - lz4-c
  - minizip
  - nlohmann_json
  - re2
  - utfcpp
  - zlib
  - zstd
