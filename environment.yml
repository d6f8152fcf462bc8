name: tenspect
channels:
  - conda-forge
  - nodefaults
dependencies:
  - cxx-compiler
  - cmake
  - make
  - pkg-config
  - catch2
  - cli11
  - fmt
  - libhwy
  - libiconv
  - libpng
  - libdeflate
  - minizip
  - nlohmann_json
  - re2
  - utfcpp
  - zlib
