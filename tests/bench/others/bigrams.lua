-- The commonest pairs of neighbouring words, short words aside, in the lines that start with a to f.
local function bigrams(line)
  local result, previous = {}, nil
  for word in line:lower():gmatch("[%w']+") do
    if #word > 3 then
      if previous then result[#result + 1] = previous .. " " .. word end
      previous = word
    end
  end
  return result
end

local counts = sc:textFile(arg[1] .. "/text.txt")
  :filter(function(line) return line < "g" end)
  :flatMap(bigrams)
  :map(function(bigram) return bigram, 1 end)
  :reduceByKey(function(a, b) return a + b end)

for _, pair in ipairs(counts:top(10, function(bigram, n) return { n, bigram } end)) do print(pair[1], pair[2]) end
