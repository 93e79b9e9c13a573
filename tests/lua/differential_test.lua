--- Generated programs must give the same results and errors compiled as interpreted. A case is one record run
--- through one program. SPARKL_SEED picks the first program, and SPARKL_CASES how many cases to go on for.
local t = require("harness")
local Comparer = require("differential.compare")
local generator = require("differential.generator")

local PROGRAMS_PER_CONTEXT = 100 -- a context keeps the code that it has compiled

local firstSeed = math.tointeger(tonumber(os.getenv("SPARKL_SEED"))) or 1
local wanted = tonumber(os.getenv("SPARKL_CASES")) or t.long and 1000000 or 10000

t.test("compiled code agrees with the interpreter", function()
  local totals = { cases = 0, errors = 0, offered = 0, taken = 0 }
  local seed, differing = firstSeed, {}
  while totals.cases < wanted do
    local comparer = Comparer.new()
    for _ = 1, PROGRAMS_PER_CONTEXT do
      if totals.cases + comparer.cases >= wanted then break end
      if os.getenv("SPARKL_SEED") then io.stderr:write("seed ", seed, "\r") end -- to tell which one crashed
      local difference = comparer:compare(generator.program(seed))
      if difference then print(("seed %d: %s"):format(seed, difference)) end
      differing[#differing + 1] = difference and seed
      seed = seed + 1
    end
    for name, total in pairs(totals) do totals[name] = total + comparer[name] end
    collectgarbage()
  end
  local share = totals.taken / totals.offered
  local summary = "seeds %d to %d: %d cases, %d of them errors; %.0f%% of the others ran compiled"
  print(summary:format(firstSeed, seed - 1, totals.cases, totals.errors, 100 * share))
  t.equal(differing, {}, "give these seeds to tests/lua/differential/reduce.lua")
  assert(share > 0.5, "too little ran compiled for the comparison to mean much")
end)

t.finish()
