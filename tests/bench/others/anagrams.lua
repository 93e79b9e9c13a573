-- The largest groups of words that have the same letters.
local function signature(word)
  local letters = {}
  for i = 1, #word do letters[i] = word:sub(i, i) end
  table.sort(letters)
  return table.concat(letters)
end

local groups = sc:textFile(arg[1] .. "/text.txt")
  :flatMap(function(line) return line:gmatch("%l%l%l%l+") end)
  :distinct()
  :groupBy(signature)
  :mapValues(function(words)
    table.sort(words, function(a, b) return a > b end)
    return words
  end)

for _, group in ipairs(groups:takeOrdered(5, function(letters, words) return { -#words, letters } end)) do
  print(table.concat(group[2], " "))
end
