-- Sorts by two columns: a word, then a number.
local function columns(line)
  local word, serial = line:match("^(%l+) (%d+)")
  return { word, tonumber(serial) }
end

sc:textFile(arg[1] .. "/records.txt"):sortBy(columns):saveAsTextFile(arg[2] .. "/sorted")
