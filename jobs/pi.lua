-- Estimates pi by throwing darts at a square.
local _, options = require("lib.arguments")([[
Usage: pi [--darts 10000000]
The interpreter's --seed chooses other darts.
Try: jobs/run pi --darts 1e6
]], { darts = 10000000 }, 0, 0)

local hits = sc:range(1, options.darts):filter(function()
  local x, y = math.random(), math.random()
  return x * x + y * y < 1
end):count()

print(("pi is about %.5f"):format(4 * hits / options.darts))
