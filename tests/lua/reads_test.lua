--- What a module has read counts for a named checkpoint, even if it read it for an earlier job.
local t = require("harness")

--- Returns a function that runs the job and gives its output, and one that writes a file beside the job.
local function project(job)
  local path = t.path("job.lua", job)
  local folder = path:match("(.*)/")
  local function run()
    local command = "%s --quiet --master 'local[1]' --checkpoint-dir %s %s %s 2>&1"
    return (t.shell(command:format(t.program, t.quote(folder .. "/kept"), t.quote(path), t.quote(folder))))
  end
  return run, function(name, text) assert(io.open(folder .. "/" .. name, "w")):write(text):close() end
end

local RATES = [[
  local rate
  return function(folder)
    rate = rate or io.open(folder .. "/rate.txt"):read("n")
    return rate
  end]]

for where, lookup in pairs({ driver = "local rate = require('rates')", task = "local rate" }) do
  t.test("a file that a module caches is watched, if it is required in the " .. where, function()
    local run, write = project(lookup .. [[

      local function convert(x)
        print("computing")
        return x * (rate or _G.require("rat" .. "es"))(arg[1])
      end
      sc:range(1, 1, 1, 1):map(convert):count()
      print(sc:range(2, 2, 1, 1):map(convert):checkpoint("converted"):sum())]])
    write("rates.lua", RATES)
    write("rate.txt", "10")
    t.equal(run(), "computing\ncomputing\n20\n")
    t.equal(run(), "computing\n20\n")
    write("rate.txt", "300")
    t.equal(run(), "computing\ncomputing\n600\n")
    write("rates.lua", (RATES:gsub("return rate", "return -rate")))
    t.equal(run(), "computing\ncomputing\n-600\n")
  end)
end

t.finish()
