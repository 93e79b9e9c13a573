# The libraries that sparkl is built on. cmake/setup lists their Debian packages.

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(BZip2 REQUIRED)
find_package(simdjson REQUIRED)
pkg_check_modules(CODECS REQUIRED IMPORTED_TARGET liblz4 libxxhash zlib libzstd liblzma)
pkg_check_modules(LUA REQUIRED IMPORTED_TARGET lua5.4)

if(SPARKL_SHELL)
  pkg_check_modules(EDIT REQUIRED IMPORTED_TARGET libedit)
  # The interpreter holds Lua itself, as lua5.4 does: calls into a shared library are measurably slower.
  find_library(LUA_ARCHIVE liblua5.4.a HINTS ${LUA_LIBRARY_DIRS} REQUIRED)
endif()

if(SPARKL_JIT)
  find_path(LLVM_C_INCLUDE_DIR llvm-c/Core.h HINTS /usr/lib/llvm-14/include)
  find_library(LLVM_LIBRARY LLVM-14 HINTS /usr/lib/llvm-14/lib)
  if(NOT LLVM_C_INCLUDE_DIR OR NOT LLVM_LIBRARY)
    message(WARNING "LLVM 14 was not found: without the compiler module, jobs run interpreted")
    set(SPARKL_JIT OFF)
  endif()
endif()
