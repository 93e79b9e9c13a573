--- Random files give the same records however they are cut, and random records survive a save.
local t = require("harness")

local ROUNDS = t.long and 200 or 8
local random = math.random

local function pick(choices) return choices[random(#choices)] end

local function listOf(count, make)
  local items = {}
  for i = 1, count do items[i] = make() end
  return items
end

local function textOf(pieces, most) return table.concat(listOf(random(0, most), function() return pick(pieces) end)) end

local function property(name, body)
  t.test(name, function()
    for seed = 1, ROUNDS do
      math.randomseed(seed)
      local succeeded, problem = pcall(body)
      if not succeeded then error(("seed %d: %s"):format(seed, problem), 0) end
    end
  end)
end

--- Calls `check` with the text, plain and compressed, and with split sizes from 1 up.
local function eachCut(text, check)
  local plain = t.path("plain", text)
  t.shell("gzip -k " .. t.quote(plain))
  local size = 1
  while size <= #text + 1 do
    check(plain, size)
    check(plain .. ".gz", size)
    size = t.long and size + 1 or size * 2 + random(0, 1)
  end
end

local function records(text, delimiter)
  local parts = sparkl.split(text, delimiter)
  if parts[#parts] == "" then parts[#parts] = nil end
  return parts
end

property("lines", function()
  local text = textOf({ "a", "bc", "\n", "\r", "\r\n" }, 60)
  local wanted = records(text:gsub("\r\n?", "\n"), "\n")
  eachCut(text, function(path, size)
    t.equal(sc:textFile(path, { splitSize = size }):collect(), wanted)
    t.equal(sc:textFile(path, { splitSize = size }):count(), #wanted)
  end)
end)

property("delimited records", function()
  local text, delimiter = textOf({ "a", "a", "b" }, 60), "a" .. textOf({ "a", "b" }, 3)
  eachCut(text, function(path, size)
    t.equal(sc:textFile(path, { splitSize = size, delimiter = delimiter }):collect(), records(text, delimiter))
  end)
end)

local AWKWARD = { "a", "é", "1", ",", ";", "\t", "|", '"', '"', "\n", "\r\n", "\r", " ", "'", "=", "-", "\\", "\0" }

local function awkwardText() return textOf(AWKWARD, 4) end

local function randomFloat()
  local float = string.unpack("d", string.pack("i8", random(0)))
  return float - float == 0 and pick({ float, random(-99999, 99999) / 1000, random() }) or 0.5
end

local function saveOptions()
  local compression = pick({ "none", "none", "gzip", "zstd", "lz4", "bzip2", "xz" })
  return { single = pick({ true, false }), compression = compression }
end

property("CSV rows", function()
  local names = table.move({ "x", "y,", "z z" }, 1, random(3), 1, {})
  local rows = listOf(random(1, 10), function()
    local row = {}
    for _, name in ipairs(names) do row[name] = awkwardText() end
    return row
  end)
  local out, options = t.path("out"), saveOptions()
  options.separator = pick({ ",", ";", "\t", "|" })
  sc:parallelize(rows, 3):saveAsCsvFile(out, options)
  t.equal(sc:csvFile(out):collect(), rows)
  sc:parallelize(rows):saveAsCsvFile(out, { single = true, overwrite = true })
  eachCut(t.read(out), function(path, size) t.equal(sc:csvFile(path, { splitSize = size }):collect(), rows) end)
end)

property("CSV among comments", function()
  local lines, rows = {}, {}
  for i = 1, random(2, pick({ 12, 3000 })) do
    local cell = textOf({ "#", '"', ",", "\n", "a" }, 4)
    if i > 1 and random(2) == 1 then
      lines[i] = "#" .. cell:gsub("\n", ',"')
    else
      lines[i], rows[#rows + 1] = ('"%s",%d'):format(cell:gsub('"', '""'), i), { cell, tostring(i) }
    end
  end
  local text = table.concat(lines, pick({ "\n", "\r\n" }))
  local function check(path, size)
    t.equal(sc:csvFile(path, { header = false, comment = "#", separator = ",", splitSize = size }):collect(), rows)
  end
  if #lines <= 12 then eachCut(text, check) else check(t.path("long", text), random(500, 5000)) end
end)

property("CSV that is long enough for a task to start in doubt", function()
  local pieces = pick({ AWKWARD, { ",", "\n" }, { '"', "\n" }, { ("a,b\n"):rep(1500), "" } })
  local count = #pieces[1] > 1 and 10 or 2000
  local rows = listOf(count, function() return { x = textOf(pieces, 3), y = textOf(pieces, 3) } end)
  local out = t.path("out")
  sc:parallelize(rows):saveAsCsvFile(out, { single = true })
  t.equal(sc:csvFile(out, { splitSize = random(500, 5000) }):collect(), rows)
end)

property("typed CSV numbers", function()
  local rows = listOf(50, function() return { f = randomFloat(), i = random(0) >> random(0, 63) } end)
  local out = t.path("out")
  sc:parallelize(rows):saveAsCsvFile(out)
  t.equal(sc:csvFile(out, { types = { f = "number", i = "integer" } }):collect(), rows)
end)

local function randomValue(depth)
  local kind = random(depth > 0 and 7 or 4)
  if kind <= 4 then return ({ awkwardText(), random(0), randomFloat(), random(2) == 1 })[kind] end
  local items = listOf(random(0, 3), function() return randomValue(depth - 1) end)
  if kind == 5 then return items end
  local fields = {}
  for _, item in ipairs(items) do fields[awkwardText()] = item end
  return fields
end

property("JSON values", function()
  local values = listOf(random(1, 5), function() return randomValue(3) end)
  local out = t.path("out.jsonl")
  sc:parallelize(values, 3):saveAsJsonFile(out, saveOptions())
  t.equal(sc:jsonFile(out):collect(), values)
  eachCut(sparkl.json.encode(values), function(path, size)
    t.equal(sc:jsonFile(path, { splitSize = size }):collect(), values)
  end)
end)

t.finish()
