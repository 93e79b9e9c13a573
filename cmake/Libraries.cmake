# The libraries for hosts: sparkl::sparkl (shared), sparkl::static, and the module for a stock Lua 5.4.
# All three are made from one object file, in which only the public names are global.

find_program(GNU_LINKER ld.bfd REQUIRED) # LLD lacks --force-group-allocation
add_custom_command(
  OUTPUT sparkl.o
  COMMAND ${GNU_LINKER} -r --force-group-allocation -o sparkl.o
    --whole-archive $<TARGET_FILE:sparkl_bindings> $<TARGET_FILE:sparkl_runtime>
  COMMAND ${CMAKE_OBJCOPY} --wildcard -G "sparkl_*" -G luaopen_sparkl sparkl.o
  DEPENDS sparkl_bindings sparkl_runtime
  VERBATIM)
add_custom_target(sparkl_object DEPENDS sparkl.o)

set(system_libraries ${CODECS_LIBRARIES} bz2 simdjson stdc++ pthread m ${CMAKE_DL_LIBS})

function(sparkl_add_library name kind)
  add_library(${name} ${kind} ${PROJECT_BINARY_DIR}/sparkl.o)
  add_dependencies(${name} sparkl_object ${jit_target})
  set_target_properties(${name} PROPERTIES OUTPUT_NAME sparkl LINKER_LANGUAGE C)
  target_include_directories(${name} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/bindings/include>)
  target_link_libraries(${name} PRIVATE ${system_libraries} ${ARGN})
  target_link_options(${name} PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map)
endfunction()

sparkl_add_library(sparkl_shared SHARED lua5.4)
set_target_properties(sparkl_shared PROPERTIES
  EXPORT_NAME sparkl VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
if(NOT SPARKL_SANITIZE) # whose runtime is in the program
  target_link_options(sparkl_shared PRIVATE LINKER:--no-undefined)
endif()
add_library(sparkl::sparkl ALIAS sparkl_shared)

sparkl_add_library(sparkl_static STATIC lua5.4)
set_target_properties(sparkl_static PROPERTIES EXPORT_NAME static)
target_link_options(sparkl_static INTERFACE $<BUILD_INTERFACE:LINKER:-rpath,${PROJECT_BINARY_DIR}>)
add_library(sparkl::static ALIAS sparkl_static)

# It takes Lua from the program that loads it.
sparkl_add_library(sparkl_module MODULE)
set_target_properties(sparkl_module PROPERTIES PREFIX "")
