-- What cluster settings and URLs do where there is no Spark. tests/cluster has the tests that need one.
local scripts = require("scripts")
local t = require("harness")

t.test("a cluster master without Spark says what to install", function()
  local _, messages, status =
    scripts.folder():shell("SPARK_HOME=$PWD $sparkl --master yarn --conf spark.x=1 -e 'print(1)'")
  t.contains(messages, "install Spark 4", "SPARK_HOME")
  assert(status ~= 0)
end)

t.test("file:// names a local file, and other URLs need a cluster", function()
  local out = "file://" .. t.path("out")
  sc:range(1, 2):saveAsTextFile(out)
  sc:range(3, 4):saveAsTextFile(out, { overwrite = true })
  t.equal(sc:textFile(out .. "/part-*"):collect(), { "3", "4" })
  t.raises(function() sc:textFile("hdfs://name/logs"):count() end, "hdfs://name/logs", "needs a Spark cluster")
  t.raises(function() sc:range(1, 2):saveAsTextFile("s3a://bucket/out") end, "needs a Spark cluster")
end)

t.finish()
