--- RDD operations as plain sequential Lua on lists, for the property test. A pair is `{key, value}`.
local show = require("harness").show

local model = {}

--- The order of records, for those of one type.
---@param a any
---@param b any
---@return boolean
function model.before(a, b)
  if type(a) ~= "table" then return a < b end
  for i = 1, math.min(#a, #b) do
    if model.before(a[i], b[i]) then return true end
    if model.before(b[i], a[i]) then return false end
  end
  return #a < #b
end

---@param list any[]
---@param f fun(item: any, position: integer): any[]
---@return any[]
function model.flatMap(list, f)
  local result = {}
  for position, item in ipairs(list) do
    local items = f(item, position)
    table.move(items, 1, #items, #result + 1, result)
  end
  return result
end

---@param list any[]
---@param f fun(item: any, position: integer): any
---@return any[]
function model.map(list, f)
  return model.flatMap(list, function(item, position) return { (f(item, position)) } end)
end

---@param list any[]
---@param f fun(item: any, position: integer): any
---@return any[]
function model.filter(list, f)
  return model.flatMap(list, function(item, position) return f(item, position) and { item } or {} end)
end

---@param lists any[][]
---@return any[]
function model.concat(lists)
  return model.flatMap(lists, function(list) return list end)
end

---@param list any[]
---@param n integer
---@return any[][]
function model.slices(list, n)
  local slices = {}
  for i = 1, n do slices[i] = table.move(list, (i - 1) * #list // n + 1, i * #list // n, 1, {}) end
  return slices
end

---@param list any[]
---@param n integer
---@return any[]
function model.head(list, n) return table.move(list, 1, math.min(n, #list), 1, {}) end

--- A stable sort.
---@param list any[]
---@param key fun(item: any): any
---@param ascending boolean
---@return any[]
function model.sorted(list, key, ascending)
  local entries = model.map(list, function(item, position) return { key = key(item), position = position } end)
  table.sort(entries, function(a, b)
    if model.before(a.key, b.key) then return ascending end
    if model.before(b.key, a.key) then return not ascending end
    return a.position < b.position
  end)
  return model.map(entries, function(entry) return list[entry.position] end)
end

--- The pairs `{key, values}`, and a function that finds a key's values.
---@param list any[]
---@return any[] groups
---@return fun(key: any): any[] valuesOf
function model.grouped(list)
  local groups, byText = {}, {}
  for _, pair in ipairs(list) do
    local text = show(pair[1])
    if not byText[text] then
      byText[text] = {}
      groups[#groups + 1] = { pair[1], byText[text] }
    end
    table.insert(byText[text], pair[2])
  end
  return groups, function(key) return byText[show(key)] or {} end
end

---@param list any[]
---@return fun(item: any): boolean
function model.membership(list)
  local _, valuesOf = model.grouped(model.map(list, function(item) return { item, true } end))
  return function(item) return #valuesOf(item) > 0 end
end

---@param list any[]
---@return any[]
function model.distinct(list)
  local groups = model.grouped(model.map(list, function(item) return { item, true } end))
  return model.map(groups, function(group) return group[1] end)
end

---@param list any[]
---@param f fun(total: any, item: any): any
---@param zero? any
---@return any
function model.fold(list, f, zero)
  for _, item in ipairs(list) do zero = zero == nil and item or f(zero, item) end
  return zero
end

---@param left any[]
---@param right any[]
---@param keepLeft boolean
---@param keepRight boolean
---@return any[]
function model.join(left, right, keepLeft, keepRight)
  local _, lefts = model.grouped(left)
  local _, rights = model.grouped(right)
  local matched = model.flatMap(left, function(pair)
    if keepLeft and #rights(pair[1]) == 0 then return { { pair[1], { pair[2] } } } end
    return model.map(rights(pair[1]), function(value) return { pair[1], { pair[2], value } } end)
  end)
  local unmatched = model.flatMap(right, function(pair)
    return keepRight and #lefts(pair[1]) == 0 and { { pair[1], { nil, pair[2] } } } or {}
  end)
  return model.concat({ matched, unmatched })
end

return model
