-- The example hosts, as their users would run them.
package.path = "tests/lua/?.lua;" .. package.path
local t = require("harness")

local build = (os.getenv("SPARKL") or "build/sparkl"):match("^(.*)/")
local TALKERS = "bindings/embed/examples/talkers.lua"

local function run(example, ...)
  local words = { build .. "/example_" .. example, ... }
  for i, word in ipairs(words) do words[i] = t.quote(word) end
  return { t.shell(table.concat(words, " ") .. " 2>&1") }
end

--- A capture of Ethernet frames, each given as {protocol, last byte of the source, of the target, length}.
local function capture(frames)
  local parts = { string.pack("=I4I2I2i4I4I4I4", 0xa1b2c3d4, 2, 4, 0, 0, 65535, 1) }
  for i, frame in ipairs(frames) do
    local protocol, source, target, length = table.unpack(frame)
    local data = ("\0"):rep(12) .. string.pack(">I2", protocol) .. ("\0"):rep(12)
      .. string.char(192, 0, 2, source, 192, 0, 2, target) .. ("x"):rep(i % 7)
    parts[i + 1] = string.pack("=I4I4I4I4", 1700000000 + i, 0, #data, length) .. data
  end
  return table.concat(parts)
end

t.test("wordcount counts the words of several files", function()
  local first, second = t.path("first", "to be or\nnot to\n"), t.path("second", "be")
  t.equal(run("wordcount", first, second), { "be\t2\nnot\t1\nor\t1\nto\t2\n", 0 })
end)

t.test("wordcount names a missing file", function()
  local output, status = table.unpack(run("wordcount", t.path("absent.txt")))
  t.contains(output, "wordcount: ", "absent.txt")
  t.equal(status, 1)
end)

t.test("packets feeds a capture to a script", function()
  local frames = {}
  for _ = 1, 2000 do
    table.move({ { 0x0800, 1, 2, 100 }, { 0x0800, 3, 1, 1500 }, { 0x0806, 9, 9, 9000 }, { 0x0800, 2, 1, 60 } },
      1, 4, #frames + 1, frames)
  end
  t.equal(run("packets", TALKERS, t.path("a.pcap", capture(frames)), "2"),
    { "192.0.2.3\t192.0.2.1\t3000000\n192.0.2.1\t192.0.2.2\t200000\n", 0 })
  t.equal(run("packets", TALKERS, t.path("empty.pcap", capture({}))), { "", 0 })
end)

t.test("packets refuses what is no whole capture", function()
  local cut = capture({ { 0x0800, 1, 2, 100 }, { 0x0800, 1, 2, 100 } }):sub(1, -2)
  for content, message in pairs({ [cut] = "damaged at byte 75", [("text"):rep(9)] = "is not a pcap file" }) do
    local output, status = table.unpack(run("packets", TALKERS, t.path("bad.pcap", content)))
    t.contains(output, message)
    t.equal(status, 1)
  end
end)

t.finish()
