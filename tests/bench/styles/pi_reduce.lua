-- Points as records, a helper with bit operations, and a sum of ones and zeros.
local file = assert(io.open(arg[1] .. "/samples.txt"))
local samples = tonumber(file:read("l"))
file:close()

local function uniform(i, multiplier) return (i * multiplier & 0xFFFFFFFF) / 2 ^ 32 end

local hits = sc:range(1, samples)
  :map(function(i) return { x = uniform(i, 2654435761), y = uniform(i, 1779033703) } end)
  :map(function(p) return p.x ^ 2 + p.y ^ 2 <= 1 and 1 or 0 end)
  :reduce(function(a, b) return a + b end)
print(hits)
