local t = require("harness")

local function run(format, ...)
  local words = {}
  for i, word in ipairs({ ... }) do words[i] = t.quote(word) end
  return t.shell(format:format(table.unpack(words)))
end

local function lines(path, options) return sc:textFile(path, options):collect() end

--- A folder with these files, each holding its own name.
local function tree(names)
  local root = t.path("tree")
  for _, name in ipairs(names) do
    run('mkdir -p "$(dirname %s)" && echo %s > %s', root .. "/" .. name, name, root .. "/" .. name)
  end
  return root
end

local function compressed(name, records, compression)
  local path = t.path(name)
  sc:parallelize(records, 3):saveAsTextFile(path, { single = true, compression = compression })
  return path
end

local function numbered(count)
  local records = {}
  for i = 1, count do records[i] = ("line %d"):format(i) end
  return records
end

t.test("lines end at LF, CRLF or CR, and other bytes pass through", function()
  t.equal(lines(t.path("a", "\xEF\xBB\xBFa\r\nb\rc\n\n\xE9\0")), { "a", "b", "c", "", "\xE9\0" })
  t.equal(lines(t.path("a", "")), {})
  t.equal(lines(t.path("a", "\n")), { "" })
  t.equal(lines(t.path("a", "a\r")), { "a" })
end)

t.test("lines longer than the reader's window, and a CRLF across its edge", function()
  for _, size in ipairs({ 131071, 131072, 700000 }) do
    local path = t.path("long", ("x"):rep(size) .. "\r\ny\r\n")
    t.equal(sc:textFile(path):map(string.len):collect(), { size, 1 })
    t.equal(sc:textFile(path):count(), 2)
    t.equal(sc:textFile(path, 5):map(string.len):collect(), { size, 1 })
  end
end)

t.test("a delimiter ends records, even one that overlaps itself", function()
  t.equal(lines(t.path("a", "a\n\n\nb\n\n"), { delimiter = "\n\n", splitSize = 1 }), { "a", "\nb" })
  t.raises(function() lines(t.path("a", "a"), { delimiter = "" }) end, "delimiter")
end)

t.test("withSource gives the path and offset", function()
  local path = t.path("a", "ab\r\nc\n")
  t.equal(lines(path, { withSource = true, splitSize = 2 }),
    { { { path = path, offset = 0 }, "ab" }, { { path = path, offset = 4 }, "c" } })
end)

t.test("folders, globs and lists", function()
  local root = tree({ "b.txt", "a.txt", "c.log", "_x.txt", ".y.txt", "s/d.txt", "s/t/e.txt", "_s/f.txt", "[z]/g.txt" })
  t.equal(lines(root), { "a.txt", "b.txt", "c.log" })
  t.equal(lines(root .. "/*.txt"), { "a.txt", "b.txt" })
  t.equal(lines(root .. "/_*.txt"), { "_x.txt" })
  t.equal(lines(root .. "/[z]/*.txt"), { "[z]/g.txt" })
  t.equal(lines(root .. "/**/*.txt"), { "[z]/g.txt", "a.txt", "b.txt", "s/d.txt", "s/t/e.txt" })
  t.equal(lines(root .. "/s/**/**"), { "s/d.txt", "s/t/e.txt" })
  t.equal(lines({ root .. "/c.log", root .. "/a.txt" }), { "c.log", "a.txt" })
  t.equal(sc:listFiles(root .. "/*.csv"), {})
  t.equal(sc:listFiles(root)[3].size, 6)
end)

t.test("a path without files is an error that names it", function()
  local root = tree({ "s/a.txt" })
  t.raises(function() lines(root .. "/absent") end, root .. "/absent", "No such file")
  t.raises(function() lines(root .. "/*.csv") end, "no file matches", "*.csv")
  t.raises(function() lines(root) end, root .. "/**")
  t.raises(function() lines({ root .. "/s", root .. "/absent" }) end, "absent")
end)

t.test("small files share a partition, and minPartitions cuts a file", function()
  local root = t.path("many")
  run("mkdir %s && cd %s && seq 100 | split -l 1 -a 3", root, root)
  t.equal(sc:textFile(root):getNumPartitions(), 1)
  t.equal(sc:textFile(root):map(math.tointeger):collect(), sc:range(1, 100):collect())
  t.equal(sc:textFile(root, 4):glom():map(rawlen):collect(), { 26, 25, 25, 24 })
  t.equal(sc:textFile(t.path("a", ("line\n"):rep(70)), 7):glom():map(rawlen):collect(), { 10, 10, 10, 10, 10, 10, 10 })
end)

t.test("a file is read as it was when it was listed", function()
  local path = t.path("log", "a\nb\n")
  local rdd = sc:textFile(path)
  t.equal(rdd:count(), 2)
  run("echo c >> %s", path)
  t.equal(rdd:collect(), { "a", "b" })
  run("truncate -s 1 %s", path)
  t.raises(function() rdd:count() end, path, "shrunk")
  run("mv %s %s.1 && seq 9 > %s", path, path, path)
  t.raises(function() rdd:count() end, path, "replaced")
  os.remove(path)
  t.raises(function() rdd:count() end, path, "No such file")
end)

t.test("a file that is rewritten in place is an error, between jobs and during one", function()
  for _, content in ipairs({ "c\nd\n", "c\nd\ne\n" }) do
    local path = t.path("log", "a\nb\n")
    run("touch -d yesterday %s", path)
    local rdd = sc:textFile(path)
    t.equal(rdd:count(), 2)
    run("chmod 600 %s", path)
    t.equal(rdd:count(), 2)
    assert(io.open(path, "r+")):write(content):close()
    t.raises(function() rdd:count() end, path, "rewritten")
  end
  local path = t.path("long", "first\n" .. ("line\n"):rep(100000))
  run("touch -d yesterday %s", path)
  local function writing(mode)
    return sc:textFile(path):filter(function(line)
      if line ~= "first" then return true end
      local file <close> = assert(io.open(path, mode))
      file:seek("set", 400006)
      file:write("LINE\n")
    end)
  end
  t.raises(function() writing("r+"):count() end, path, "rewritten")
  t.equal(writing("a"):count(), 100000)
end)

t.test("a file that grows is read as it was, unless any byte of that has changed", function()
  for _, count in ipairs({ 1000, 6554, 300000 }) do
    for _, at in ipairs({ 2050, count * 5 // 2, count * 5 - 2055 }) do
      local path = t.path("log", ("line\n"):rep(count))
      local whole, cut = sc:textFile(path, { splitSize = 1e7 }), sc:textFile(path, 7)
      t.equal({ whole:count(), cut:count() }, { count, count })
      assert(io.open(path, "a")):write("more\n"):close()
      t.equal({ whole:count(), cut:count() }, { count, count })
      local file = assert(io.open(path, "r+"))
      file:seek("set", at)
      file:write("X"):close()
      for _, rdd in ipairs({ whole, cut }) do t.raises(function() rdd:count() end, path, "rewritten") end
    end
  end
end)

t.test("an error in a function names the file and line", function()
  local records = numbered(3000)
  local function fails(line) return assert(line ~= "line 2500", "bad line") end
  for _, path in ipairs({ t.path("a", table.concat(records, "\r\n")), compressed("a.gz", records) }) do
    t.raises(function() sc:textFile(path, 4):map(fails):count() end, path .. ":2500")
  end
end)

t.test("each compression reads all its members, and refuses a cut or damaged file", function()
  local records = numbered(2000)
  for _, compression in ipairs({ "gzip", "zstd", "lz4", "bzip2", "xz" }) do
    local path = compressed("data", records, compression)
    local bytes = t.read(path)
    assert(#bytes < #table.concat(records), compression)
    t.equal(lines(path), records, compression)
    t.equal(lines(path, { splitSize = 1000 }), records, compression)
    t.raises(function() lines(t.path("cut", bytes:sub(1, -3))) end, "cut'", "cut short")
    local damaged = bytes:sub(1, 99) .. string.char(bytes:byte(100) ~ 1) .. bytes:sub(101)
    t.raises(function() lines(t.path("damaged", damaged)) end, "damaged'")
    t.raises(function() lines(t.path("followed", bytes .. "other data, long enough to tell")) end, "followed'")
  end
end)

t.test("long records that do not compress are saved whole", function()
  math.randomseed(1)
  local function noise(size)
    return (("."):rep(size):gsub(".", function() return string.char(math.random(14, 255)) end))
  end
  local records = { "first", noise(245759), noise(245760), noise(700000) }
  for _, compression in ipairs({ "gzip", "zstd", "lz4" }) do
    assert(table.concat(lines(compressed("noise", records, compression)), "\n") == table.concat(records, "\n"))
  end
end)

t.test("gzip's own files are read, and it reads ours", function()
  local path = t.path("a.gz")
  run("(echo a | gzip; echo b | gzip) > %s", path)
  t.equal(lines(path), { "a", "b" })
  t.equal(run("gzip -dc %s", compressed("b.gz", { "x", "y", "z" })), "x\ny\nz\n")
  t.raises(function() lines(t.path("empty.gz", "")) end, "not gzip")
  t.raises(function() lines(t.path("book.xlsx", "PK\3\4rest")) end, "zip archive")
  local objects = t.path("objects")
  sc:range(1, 2):saveAsObjectFile(objects)
  t.raises(function() lines(objects) end, "objectFile")
  local archive = t.path("logs.tar.gz")
  run("tar czf %s README.md", archive)
  t.raises(function() lines(archive) end, "tar archive")
  t.equal(#lines(t.path("text", ("x"):rep(257) .. "ustar ")), 1)
end)

t.test("a path that starts with ~ is explained", function()
  t.raises(function() lines("~/absent") end, 'os.getenv("HOME")')
  t.raises(function() sc:range(1, 2):saveAsTextFile("~/absent") end, 'os.getenv("HOME")')
end)

t.test("one large compressed file makes many partitions, in any order of reading", function()
  local path = t.path("big.zst")
  sc:range(1, 600000):saveAsTextFile(path, { single = true })
  t.withContext({ master = "local[3]" }, function(sc)
    local rdd = sc:textFile(path)
    assert(rdd:getNumPartitions() > 1)
    t.equal(rdd:first(), "1")
    t.equal(rdd:count(), 600000)
    t.equal(rdd:coalesce(2):map(tonumber):sum(), 600000 * 600001 // 2)
  end)
end)

t.test("a compressed file holds no more than its records, however far its start misleads about its size", function()
  local function line(i) return i <= 3000 and ("%05d"):format(i):rep(100) or ("%x"):format(i * 0x9e3779b97f4a7c15) end
  local records = sc:range(1, 6000):map(line):collect()
  local path = compressed("uneven.gz", records)
  for _, options in ipairs({ { splitSize = 100000 }, { splitSize = 250000 }, { minPartitions = 5 } }) do
    t.equal(lines(path, options), records)
  end
end)

t.test("a mark or the option chooses the encoding", function()
  t.equal(lines(t.path("a", "\xFF\xFEa\0\n\0\xE9\0")), { "a", "é" })
  t.equal(lines(t.path("a", "\xFE\xFF\0a\0\n\0\xE9"), { splitSize = 1, encoding = "latin1" }), { "a", "é" })
  t.equal(lines(t.path("a", "\x80\n"), { encoding = "windows-1252" }), { "€" })
  t.equal(sc:textFile(t.path("a", ("\x80\n"):rep(100000)), { encoding = "cp1252" }):countByValue(), { ["€"] = 100000 })
  t.raises(function() lines(t.path("odd", "\xFF\xFEa\0b")) end, "odd", "not valid UTF-16")
  t.raises(function() lines(t.path("a", "a"), { encoding = "klingon" }) end, "klingon")
end)

t.test("standard input and named pipes can be read again", function()
  local script = 'print(sc:textFile("-"):count(), sc:textFile("-"):map(tonumber):sum())'
  t.equal(run("seq 4 | gzip | %s -e %s", t.program, script), "4\t10\n")
  local numbers = t.path("numbers", "1\n2\n3\n4\n")
  t.equal(run("%s -e %s < %s", t.program, script, numbers), "4\t10\n")
  t.equal(run("%s -e %s < %s", t.program, "io.read() " .. script, numbers), "3\t9\n")
  t.equal(run("seq 4 | %s -e %s", t.program, "io.read() " .. script), "3\t9\n")
  local twice = t.path("twice.lua", "print(sc:textFile(arg[1]):count(), sc:textFile(arg[1]):count())")
  t.equal(run("bash -c '\"$0\" \"$1\" <(seq 4)' %s %s", t.program, twice), "4\t4\n")
  local fifo = t.path("fifo")
  run("mkfifo %s", fifo)
  os.execute(("seq 3 > %s &"):format(t.quote(fifo)))
  local rdd = sc:textFile(fifo)
  t.equal({ rdd:count(), rdd:collect() }, { 3, { "1", "2", "3" } })
  t.contains(sc:textFile("/proc/version"):first(), "Linux")
end)

t.test("wholeTextFiles gives each file once, even an empty one", function()
  local paths = { t.path("a", ""), t.path("b", ("x\n"):rep(200000)), t.path("c", "") }
  t.equal(sc:wholeTextFiles(paths):mapValues(string.len):collect(),
    { { paths[1], 0 }, { paths[2], 400000 }, { paths[3], 0 } })
end)

t.test("binaryRecords takes any bytes, and refuses a short last record", function()
  local path = t.path("a", "\x1f\x8b\8\xFF\xFE\0abc")
  for size = 1, 9 do
    t.equal(sc:binaryRecords(path, 3, { splitSize = size }):collect(), { "\x1f\x8b\8", "\xFF\xFE\0", "abc" })
  end
  t.raises(function() sc:binaryRecords(path, 4):count() end, path, "1 bytes, not 4")
end)

t.test("a line past the limit is refused", function()
  if not t.long then return t.equal(sc:textFile(t.path("a", ("x"):rep(1 << 22))):count(), 1) end
  local path = t.path("endless")
  run("truncate -s 2G %s", path)
  t.raises(function() sc:textFile(path):count() end, path, "256 MiB")
end)

t.finish()
