# The parts for Apache Spark clusters: the worker program, and the Java bridge if SPARK_HOME names a Spark.

sparkl_sources(worker_sources bindings/spark/worker/*.c)
add_executable(sparkl-worker EXCLUDE_FROM_ALL ${worker_sources})
set_target_properties(sparkl-worker PROPERTIES ENABLE_EXPORTS ON)
target_link_libraries(sparkl-worker PRIVATE sparkl_bindings -Wl,--whole-archive ${LUA_ARCHIVE} -Wl,--no-whole-archive)
add_dependencies(sparkl-worker sparkl_bindings ${jit_target})

if(NOT SPARK_HOME)
  set(SPARK_HOME "$ENV{SPARK_HOME}" CACHE PATH "Apache Spark 4, to build the bridge against" FORCE)
endif()
if(NOT SPARK_HOME OR NOT IS_DIRECTORY "${SPARK_HOME}/jars")
  return()
endif()
find_package(Java 17 COMPONENTS Development)
if(NOT Java_FOUND)
  return()
endif()

sparkl_sources(java_sources bindings/spark/java/*.java)
configure_file(bindings/spark/java/sparkl/Version.java.in Version.java @ONLY)
# Spark's own jars name class paths and annotations that are not there.
set(java_flags --release 17 -proc:none -Xlint:all,-path,-classfile)
if(SPARKL_WERROR)
  list(APPEND java_flags -Werror)
endif()
add_custom_command(
  OUTPUT sparkl-bridge.jar
  COMMAND ${CMAKE_COMMAND} -E rm -rf classes
  COMMAND ${Java_JAVAC_EXECUTABLE} ${java_flags} -cp "${SPARK_HOME}/jars/*" -d classes ${java_sources} Version.java
  COMMAND ${Java_JAR_EXECUTABLE} cf sparkl-bridge.jar -C classes .
  DEPENDS ${java_sources} ${PROJECT_BINARY_DIR}/Version.java
  COMMENT "Building the Spark bridge"
  VERBATIM)
add_custom_target(sparkl_bridge ALL DEPENDS sparkl-bridge.jar sparkl-worker)
if(TARGET sparkl)
  add_dependencies(sparkl sparkl_bridge)
endif()
