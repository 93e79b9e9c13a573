# The libraries that sparkl is built on. cmake/setup lists their Debian packages.

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(BZip2 REQUIRED)
find_package(simdjson REQUIRED)
pkg_check_modules(CODECS REQUIRED IMPORTED_TARGET liblz4 libxxhash zlib libdeflate libzstd liblzma)
pkg_check_modules(LUA REQUIRED IMPORTED_TARGET lua5.4)

if(SPARKL_SHELL)
  pkg_check_modules(EDIT REQUIRED IMPORTED_TARGET libedit)
  # The interpreter holds Lua itself, as lua5.4 does: calls into a shared library are measurably slower.
  find_library(LUA_ARCHIVE liblua5.4.a HINTS ${LUA_LIBRARY_DIRS} REQUIRED)
endif()

if(SPARKL_JIT)
  find_program(LLVM_CONFIG llvm-config-14)
  if(NOT LLVM_CONFIG)
    message(WARNING "llvm-config-14 was not found: without the compiler module, jobs run interpreted")
    set(SPARKL_JIT OFF)
  endif()
endif()

function(sparkl_ask_llvm variable)
  execute_process(COMMAND ${LLVM_CONFIG} ${ARGN} OUTPUT_VARIABLE answer COMMAND_ERROR_IS_FATAL ANY)
  separate_arguments(answer UNIX_COMMAND "${answer}")
  set(${variable} ${answer} PARENT_SCOPE)
endfunction()

if(SPARKL_JIT)
  sparkl_ask_llvm(LLVM_INCLUDE_DIR --includedir)
  sparkl_ask_llvm(LLVM_SHARED --link-shared --libfiles)
  sparkl_ask_llvm(LLVM_STATIC --link-static --libfiles orcjit native passes)
  list(APPEND LLVM_STATIC stdc++ z tinfo m)
endif()
