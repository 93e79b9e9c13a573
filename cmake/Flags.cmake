# How everything is compiled. The build is optimised unless asked otherwise, and assertions are always on.

if(top_level AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
elseif(NOT CMAKE_BUILD_TYPE)
  add_compile_options(-O2)
endif()
set(CMAKE_C_FLAGS_RELEASE "-O2 -g1")
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -g1")

set(CMAKE_C_STANDARD 11)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_definitions(_GNU_SOURCE)
# Without fused multiply-adds, C and compiled Lua round as the interpreter does.
add_compile_options(-Wall -Wextra -Wshadow -UNDEBUG -ffp-contract=off -ffunction-sections -fdata-sections)
# objcopy cannot make GCC's "unique" symbols local, so the static library would export them.
add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:-fno-gnu-unique>)
add_link_options(LINKER:--gc-sections LINKER:--as-needed)

if(SPARKL_WERROR)
  add_compile_options(-Werror)
endif()
if(SPARKL_SANITIZE)
  add_compile_options(-fsanitize=${SPARKL_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer -O1)
  add_compile_options(-fno-sanitize=vptr) # it needs a C++ runtime, which C hosts do not link
  add_link_options(-fsanitize=${SPARKL_SANITIZE})
endif()
if(SPARKL_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
  add_link_options(-fsanitize=fuzzer-no-link)
endif()
