--- Values as Lua literals for a person to read: safe for a terminal, and cut short.
local core = require("sparkl.core")
local text = require("sparkl.text")

local pretty = {}

local MAX_DEPTH, MAX_ITEMS, MAX_STRING = 6, 40, 240
local MAX_VALUES = 400 -- in all, so that a wide and deep table stays short too

--- The shortest form that reads back the same; `tostring` would show 0.1 + 0.2 as 0.3.
---@param number number
---@return string
function pretty.number(number)
  local short = tostring(number)
  if number ~= number then return "nan" end
  if tonumber(short) == number or math.abs(number) == math.huge then return short end
  for digits = 15, 17 do
    short = ("%." .. digits .. "g"):format(number)
    if tonumber(short) == number then break end
  end
  return short:find("[.e]") and short or short .. ".0"
end

--- The start of a string, without half a character at its end.
---@param raw string
---@param bytes integer
---@return string
function pretty.head(raw, bytes)
  if #raw <= bytes then return raw end
  return (raw:sub(1, bytes + 1):gsub(".[\128-\191]?[\128-\191]?[\128-\191]?$", "", 1))
end

---@param raw string
---@param limit integer
---@return string
local function quote(raw, limit)
  local head = pretty.head(raw, limit)
  local quoted = '"' .. text.printable((head:gsub('["\\]', "\\%0"))) .. '"'
  return #head == #raw and quoted or ("%s… (%d bytes)"):format(quoted, #raw)
end

local TYPE_ORDER = { number = 1, string = 2, boolean = 3 }

---@param a any
---@param b any
---@return boolean
function pretty.keyOrder(a, b)
  local rankA, rankB = TYPE_ORDER[type(a)] or 4, TYPE_ORDER[type(b)] or 4
  if rankA ~= rankB then return rankA < rankB end
  if rankA <= 2 then return a < b end
  return rankA == 3 and b and not a
end

--- The first keys after the list part, in order. It never sorts more than a few at once.
---@param value table
---@param length integer
---@return any[] keys
---@return integer total
local function firstFields(value, length)
  local keys, total, bound = {}, 0, nil
  local function trim()
    table.sort(keys, pretty.keyOrder)
    for i = #keys, MAX_ITEMS + 1, -1 do keys[i] = nil end
    bound = keys[MAX_ITEMS]
  end
  for key in next, value do
    if math.type(key) ~= "integer" or key < 1 or key > length then
      total = total + 1
      if bound == nil or pretty.keyOrder(key, bound) then keys[#keys + 1] = key end
      if #keys == 2 * MAX_ITEMS then trim() end
    end
  end
  trim()
  return keys, total
end

--- A value before layout: its text, or a table's entries.
---@alias sparkl.pretty.Node string|{ labels: string[], [integer]: sparkl.pretty.Node }

---@class sparkl.pretty.Walk
---@field open table<table, true> the tables being described, to find cycles
---@field depth integer
---@field budget integer

local describe

---@param key any
---@param walk sparkl.pretty.Walk
---@return string
local function labelOf(key, walk)
  if type(key) == "string" and #key < MAX_STRING and key:find("^[%a_][%w_]*$") then return key .. " = " end
  local node = describe(key, walk)
  return ("[%s] = "):format(type(node) == "string" and node or "{…}")
end

---@param value table
---@param walk sparkl.pretty.Walk
---@return sparkl.pretty.Node
local function describeTable(value, walk)
  local length = 0
  while rawget(value, length + 1) ~= nil do length = length + 1 end
  local keys, fieldCount = firstFields(value, length)
  local node = { labels = {} }
  walk.open[value], walk.depth = true, walk.depth + 1
  for i = 1, math.min(length + fieldCount, MAX_ITEMS) do
    if walk.budget <= 0 then break end
    local key = i <= length and i or keys[i - length]
    node.labels[i] = i <= length and "" or labelOf(key, walk)
    node[i] = describe(rawget(value, key), walk)
  end
  walk.open[value], walk.depth = nil, walk.depth - 1
  local omitted = length + fieldCount - #node
  if omitted > 0 then node.labels[#node + 1], node[#node + 1] = "", ("… %d more"):format(omitted) end
  return node
end

---@param value any
---@param walk sparkl.pretty.Walk
---@return sparkl.pretty.Node
function describe(value, walk)
  walk.budget = walk.budget - 1
  if type(value) == "string" then return quote(value, walk.depth == 0 and MAX_STRING * 10 or MAX_STRING) end
  if type(value) == "number" then return pretty.number(value) end
  if value == core.helpers().null then return "sparkl.null" end
  local metatable = debug.getmetatable(value)
  if type(value) ~= "table" or metatable and rawget(metatable, "__tostring") then
    return text.printable(pretty.head(tostring(value), MAX_STRING))
  end
  if walk.open[value] then return "<cycle>" end
  return walk.depth < MAX_DEPTH and describeTable(value, walk) or "{…}"
end

---@param node sparkl.pretty.Node
---@return string
local function onOneLine(node)
  if type(node) == "string" then return node end
  local entries = {}
  for i, child in ipairs(node) do entries[i] = node.labels[i] .. onOneLine(child) end
  return "{" .. table.concat(entries, ", ") .. "}"
end

--- A table that does not fit gets a line for each entry, but the plain items of a list share lines.
---@param node sparkl.pretty.Node
---@param indent string
---@param used integer the columns before it on its first line
---@param width integer
---@return string
local function layOut(node, indent, used, width)
  local line = onOneLine(node)
  if type(node) == "string" or used + text.width(line) < width then return line end
  local lines, inner, filling = {}, indent .. "  ", false
  for i, child in ipairs(node) do
    local label = node.labels[i]
    local entry = label .. layOut(child, inner, #inner + text.width(label), width) .. ","
    local isPlain = label == "" and type(child) == "string"
    if isPlain and filling and text.width(lines[#lines] .. entry) + 1 < width then
      lines[#lines] = lines[#lines] .. " " .. entry
    else
      lines[#lines + 1] = inner .. entry
    end
    filling = isPlain
  end
  return "{\n" .. table.concat(lines, "\n") .. "\n" .. indent .. "}"
end

---@param value any
---@return sparkl.pretty.Node
local function nodeOf(value) return describe(value, { open = {}, depth = 0, budget = MAX_VALUES }) end

---@param value any
---@return string
function pretty.inline(value) return onOneLine(nodeOf(value)) end

---@param value any
---@param width integer
---@return string
function pretty.block(value, width) return layOut(nodeOf(value), "", 0, width) end

return pretty
