# The product. Everything lands at the top of the build folder, where a run path of $ORIGIN lets
# dlopen("sparkl-jit.so") find the compiler module.

set(CMAKE_BUILD_RPATH "$ORIGIN")
# Unlike DT_RUNPATH, DT_RPATH also holds when a sanitizer intercepts dlopen.
if(SPARKL_SANITIZE)
  add_link_options(LINKER:--disable-new-dtags)
endif()

function(sparkl_sources variable)
  file(GLOB_RECURSE found CONFIGURE_DEPENDS ${ARGN})
  set(${variable} ${found} PARENT_SCOPE)
endfunction()

sparkl_sources(runtime_sources runtime/*.c runtime/*.cpp runtime/*.cc)
add_library(sparkl_runtime STATIC ${runtime_sources})
target_include_directories(sparkl_runtime PUBLIC runtime)
target_link_libraries(sparkl_runtime PUBLIC PkgConfig::CODECS BZip2::BZip2 simdjson::simdjson Threads::Threads m)

add_executable(sparkl_embed_lua cmake/embed_lua.c)
target_link_libraries(sparkl_embed_lua PRIVATE PkgConfig::LUA)
sparkl_sources(lua_sources lua/sparkl/*.lua)
add_custom_command(
  OUTPUT builtin_modules.c
  COMMAND sparkl_embed_lua ${PROJECT_BINARY_DIR}/builtin_modules.c ${PROJECT_SOURCE_DIR}/lua ${lua_sources}
  DEPENDS sparkl_embed_lua ${lua_sources}
  COMMENT "Compiling lua/sparkl")

# This names no Lua library: each user of it brings its own.
sparkl_sources(binding_sources bindings/*.c)
list(FILTER binding_sources EXCLUDE REGEX "/bindings/(shell|spark/worker|compiler/llvm|embed/examples)/")
add_library(sparkl_bindings STATIC ${binding_sources} builtin_modules.c)
target_include_directories(sparkl_bindings PUBLIC bindings bindings/include)
target_include_directories(sparkl_bindings SYSTEM PUBLIC ${LUA_INCLUDE_DIRS})
target_link_libraries(sparkl_bindings PUBLIC sparkl_runtime ${CMAKE_DL_LIBS})

function(sparkl_add_jit_module name)
  add_library(${name} MODULE)
  set_target_properties(${name} PROPERTIES OUTPUT_NAME sparkl-jit PREFIX "" BUILD_WITH_INSTALL_RPATH ON)
  target_link_libraries(${name} PRIVATE sparkl_llvm ${ARGN})
  target_link_options(${name} PRIVATE LINKER:--exclude-libs,ALL LINKER:-Bsymbolic)
endfunction()

sparkl_sources(jit_sources bindings/compiler/llvm/*.c)
if(SPARKL_JIT AND jit_sources)
  add_library(sparkl_llvm OBJECT ${jit_sources})
  target_include_directories(sparkl_llvm SYSTEM PUBLIC ${LLVM_INCLUDE_DIR})
  target_link_libraries(sparkl_llvm PUBLIC sparkl_bindings)
  # With only the parts of LLVM that it uses linked in, the module loads in a fifth of the time.
  sparkl_add_jit_module(sparkl_jit ${LLVM_STATIC})
  set(jit_target sparkl_jit)
endif()

sparkl_sources(shell_sources bindings/shell/*.c)
if(SPARKL_SHELL AND shell_sources)
  add_executable(sparkl ${shell_sources})
  # All of Lua is exported, for the C modules that scripts load.
  set_target_properties(sparkl PROPERTIES ENABLE_EXPORTS ON)
  target_link_libraries(sparkl PRIVATE sparkl_bindings PkgConfig::EDIT
    -Wl,--whole-archive ${LUA_ARCHIVE} -Wl,--no-whole-archive)
  add_dependencies(sparkl sparkl_bindings ${jit_target})
endif()
