--- Finds the name that a misspelt one was meant to be.
local suggest = {}

--- The fewest insertions, deletions, substitutions and swaps of neighbours that turn `a` into `b`.
---@param a string
---@param b string
---@return integer
local function distance(a, b)
  local older, previous = {}, {}
  for j = 0, #b do previous[j] = j end
  for i = 1, #a do
    local row = { [0] = i }
    for j = 1, #b do
      local substitution = previous[j - 1] + (a:byte(i) == b:byte(j) and 0 or 1)
      row[j] = math.min(previous[j] + 1, row[j - 1] + 1, substitution)
      if i > 1 and j > 1 and a:byte(i) == b:byte(j - 1) and a:byte(i - 1) == b:byte(j) then
        row[j] = math.min(row[j], older[j - 2] + 1)
      end
    end
    older, previous = previous, row
  end
  return previous[#b]
end

---@param name string
---@return string
local function folded(name) return (name:lower():gsub("_", "")) end

--- The closest of `names`, if any is close. Case and underscores do not count.
---@param name any
---@param names string[]|table<string, any> a list of names, or a table whose keys they are
---@return string?
function suggest.nearest(name, names)
  if type(name) ~= "string" or #name > 100 then return nil end
  local wanted = folded(name)
  local best, least = nil, math.max(1, #wanted // 3)
  for key, item in pairs(names) do
    local candidate = type(key) == "string" and key or item
    local cost = distance(wanted, folded(candidate))
    if cost < least or (cost == least and (not best or candidate < best)) then best, least = candidate, cost end
  end
  return best
end

--- The end of a message: `; did you mean "x"?`, or nothing.
---@param name any
---@param names string[]|table<string, any>
---@return string
function suggest.hint(name, names)
  local nearest = suggest.nearest(name, names)
  return nearest and ('; did you mean "%s"?'):format(nearest) or ""
end

return suggest
