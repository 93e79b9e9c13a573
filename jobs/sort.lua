-- Sorts lines, also when they do not fit in memory.
local paths, options = require("lib.arguments")([[
Usage: sort PATH... [--field N] [--separator TEXT] [--numeric] [--reverse] [--output FILE]
Sorts by bytes, or by one field; fields end at blanks unless there is a --separator.
Equal lines keep their order. With --numeric, what is not a number comes before all numbers.
Try: jobs/run sort jobs/samples/points.txt --field 2 --numeric
]], { field = 0, separator = "", numeric = false, reverse = false, output = "-" }, 1)
local field, separator, numeric = options.field, options.separator, options.numeric

local function fieldOf(line)
  if field == 0 then return line end
  if separator ~= "" then return sparkl.split(line, separator)[field] or "" end
  local position = 0
  for word in line:gmatch("%S+") do
    position = position + 1
    if position == field then return word end
  end
  return ""
end

local function numberOf(line) return tonumber(fieldOf(line)) or -math.huge end

sc:textFile(paths)
  :sortBy(numeric and numberOf or fieldOf, not options.reverse)
  :saveAsTextFile(options.output, { single = true })
