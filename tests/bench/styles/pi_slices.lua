-- A few records, each of which is a long loop.
local samples = assert(io.open(arg[1] .. "/samples.txt")):read("n")
local SLICES, MODULUS = 100, 1 << 32

local function countInside(slice)
  local inside = 0
  for i = samples * (slice - 1) // SLICES + 1, samples * slice // SLICES do
    local x, y = i * 2654435761 % MODULUS / MODULUS, i * 1779033703 % MODULUS / MODULUS
    if x * x + y * y <= 1.0 then inside = inside + 1 end
  end
  return inside
end

print(sc:range(1, SLICES):map(countInside):sum())
