--- Records as an aligned table, and a histogram as bars.
local pretty = require("sparkl.pretty")
local text = require("sparkl.text")

local draw = {}

local GAP = "  "
local MIN_CELL, MAX_COLUMNS = 12, 50
local BAR_COLUMNS = 40
local EIGHTHS = { [0] = "", "▏", "▎", "▍", "▌", "▋", "▊", "▉" }

---@class sparkl.draw.Column
---@field title string
---@field values table<integer, any> by row; nil where a record lacks the field
---@field cells? string[]
---@field width? integer
---@field numeric? boolean

--- The field names of all the values, by rank and then by name; nil unless each is a table with only such fields.
---@param values any[]
---@param ranks table<any, integer>
---@return string[]?
local function commonFields(values, ranks)
  local names, seen = {}, {}
  for _, value in ipairs(values) do
    local metatable = debug.getmetatable(value)
    if type(value) ~= "table" or metatable and rawget(metatable, "__tostring") then return nil end
    for name in next, value do
      if type(name) ~= "string" then return nil end
      if not seen[name] then names[#names + 1], seen[name] = name, true end
    end
  end
  table.sort(names, function(a, b)
    local first, second = ranks[a] or math.maxinteger, ranks[b] or math.maxinteger
    return first < second or first == second and a < b
  end)
  return names[1] and #names <= MAX_COLUMNS and names or nil
end

---@param values table[]
---@param key any
---@return any[]
local function pluck(values, key)
  local plucked = {}
  for row, value in ipairs(values) do plucked[row] = rawget(value, key) end
  return plucked
end

---@param columns sparkl.draw.Column[]
---@param title string
---@param values any[]
---@param ranks table<any, integer>
local function addColumns(columns, title, values, ranks)
  local names = commonFields(values, ranks)
  if not names then columns[#columns + 1] = { title = title, values = values } end
  for _, name in ipairs(names or {}) do
    columns[#columns + 1] = { title = text.printable(name), values = pluck(values, name) }
  end
end

---@param column sparkl.draw.Column
---@param rowCount integer
---@param width integer
local function fillCells(column, rowCount, width)
  column.cells, column.width, column.numeric = {}, text.width(column.title), true
  for row = 1, rowCount do
    local value, cell = column.values[row], ""
    if type(value) == "string" then
      cell = text.printable(pretty.head(value, 8 * width))
    elseif value ~= nil then
      cell = pretty.inline(value)
    end
    column.cells[row] = cell
    column.width = math.max(column.width, text.width(cell))
    column.numeric = column.numeric and (value == nil or type(value) == "number")
  end
end

--- Narrows the widest columns of text until the table fits. If none can give more, it takes out the last
--- columns. Numbers are never cut.
---@param columns sparkl.draw.Column[]
---@param width integer
---@return integer removed
local function fit(columns, width)
  local function totalWith(limit)
    local total = #GAP * (#columns - 1)
    for _, column in ipairs(columns) do
      total = total + (column.numeric and column.width or math.min(column.width, limit))
    end
    return total
  end
  local limit, count = width, #columns
  while #columns > 2 and totalWith(MIN_CELL) > width do table.remove(columns) end
  while limit > MIN_CELL and totalWith(limit) > width do limit = limit - 1 end
  for _, column in ipairs(columns) do
    if not column.numeric then column.width = math.min(column.width, limit) end
  end
  return count - #columns
end

---@param columns sparkl.draw.Column[]
---@param cellOf fun(column: sparkl.draw.Column): string
---@return string
local function lineOf(columns, cellOf)
  local cells = {}
  for i, column in ipairs(columns) do
    cells[i] = text.pad(text.cut(cellOf(column), column.width), column.width, column.numeric)
  end
  return table.concat(cells, GAP):match("^(.*[^ ])") or ""
end

--- Tables with named fields get a column for each field.
---@param records any[]
---@param arePairs boolean
---@param width integer
---@param ranks? table<any, integer> the fields that come first
---@return string
function draw.table(records, arePairs, width, ranks)
  local columns = {}
  ranks = ranks or {}
  if arePairs then addColumns(columns, "key", pluck(records, 1), ranks) end
  addColumns(columns, "value", arePairs and pluck(records, 2) or records, ranks)
  for _, column in ipairs(columns) do fillCells(column, #records, width) end
  local removed = fit(columns, width)
  local lines = {
    lineOf(columns, function(column) return column.title end),
    lineOf(columns, function(column) return ("─"):rep(column.width) end),
  }
  for row = 1, #records do lines[row + 2] = lineOf(columns, function(column) return column.cells[row] end) end
  if removed > 0 then
    local ending = removed > 1 and "s" or ""
    lines[#lines + 1] = ("(and %d more column%s, which a larger width shows)"):format(removed, ending)
  end
  return table.concat(lines, "\n")
end

--- Drawn in eighths of a column. Anything above zero is visible.
---@param fraction number
---@param columns integer
---@return string
function draw.bar(fraction, columns)
  local eighths = math.ceil(math.min(fraction, 1) * columns * 8)
  return ("█"):rep(eighths // 8) .. EIGHTHS[eighths % 8]
end

--- Rounded to a hundredth of the narrowest bucket, or finer.
---@param edges number[]
---@return string[]
local function edgeLabels(edges)
  local narrowest, labels = math.huge, {}
  for i = 2, #edges do narrowest = math.min(narrowest, edges[i] + 0.0 - edges[i - 1]) end
  local decimals = math.max(0, 2 - math.floor(math.log(math.min(math.max(narrowest, 1e-20), 100), 10)))
  for i, edge in ipairs(edges) do
    local isPlain = math.type(edge) == "float" and math.abs(edge) < 1e15 and decimals < 12
    labels[i] = isPlain and ("%." .. decimals .. "f"):format(edge) or pretty.number(edge)
    if isPlain and decimals > 0 then labels[i] = labels[i]:gsub("%.?0*$", "", 1) end
  end
  return labels
end

---@param edges number[] one more than the counts
---@param counts integer[]
---@return string
function draw.histogram(edges, counts)
  local labels, labelWidth, most = edgeLabels(edges), 0, 1
  for _, label in ipairs(labels) do labelWidth = math.max(labelWidth, #label) end
  for _, count in ipairs(counts) do most = math.max(most, count) end
  local lines = {}
  for i, count in ipairs(counts) do
    lines[i] = ("%s – %s  %s %s"):format(
      text.pad(labels[i], labelWidth, true), text.pad(labels[i + 1], labelWidth, true),
      text.pad(tostring(count), #tostring(most), true), draw.bar(count / most, BAR_COLUMNS)):gsub(" $", "")
  end
  return table.concat(lines, "\n")
end

return draw
