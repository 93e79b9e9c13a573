-- Build from a checkout with: luarocks --lua-version 5.4 make
rockspec_format = "3.0"
package = "sparkl"
version = "dev-1"
source = { url = "git+file://." }
description = {
  summary = "Spark's RDD model as a small engine that is scripted in Lua",
  detailed = "Parallel, checkpointing data pipelines, whose Lua functions are compiled to native code.",
}
supported_platforms = { "linux" }
dependencies = { "lua >= 5.4, < 5.5" }
build = {
  type = "cmake",
  variables = { SPARKL_ROCK_DIR = "$(LIBDIR)", SPARKL_SHELL = "OFF", SPARKL_TESTS = "OFF" },
}
