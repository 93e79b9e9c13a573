-- The customers whose names are nearest to some misspelt ones, by edit distance.
local QUERIES = { "jonathan", "margret", "wiliam", "katherin" }

local function levenshtein(a, b)
  local previous = {}
  for j = 0, #b do previous[j] = j end
  for i = 1, #a do
    local row = { [0] = i }
    for j = 1, #b do
      local cost = a:byte(i) == b:byte(j) and 0 or 1
      row[j] = math.min(previous[j] + 1, row[j - 1] + 1, previous[j - 1] + cost)
    end
    previous = row
  end
  return previous[#b]
end

local nearest = sc:textFile(arg[1] .. "/customers.csv")
  :flatMapToPair(function(line)
    local name, found = line:match(",(%a+),"), {}
    for _, query in ipairs(QUERIES) do
      table.insert(found, { query, { name = name, distance = levenshtein(query, name) } })
    end
    return found
  end)
  :reduceByKey(function(a, b)
    if a.distance ~= b.distance then return a.distance < b.distance and a or b end
    return a.name <= b.name and a or b
  end)

for query, best in nearest:sortByKey():toLocalIterator() do print(query, best.name, best.distance) end
