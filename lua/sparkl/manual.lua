--- The manual, read from the comments of the public functions. `help` and docs/api.md are made from it.
local base = require("sparkl.base")
local core = require("sparkl.core")

local manual = {}

---@class sparkl.ManualType
---@field name? string of a parameter, or of a result that has one
---@field type string
---@field optional boolean
---@field note string

---@class sparkl.ManualEntry
---@field module string
---@field class string "RDD", "Context", "Partitioner", "sparkl", or a part of it such as "sparkl.json"
---@field name string
---@field call string such as "rdd:take(n)" or "sc:range(first, last [, step [, partitions]])"
---@field params string[]
---@field summary string
---@field details string paragraphs, or nothing
---@field example string
---@field types {params: sparkl.ManualType[], returns: sparkl.ManualType[]}

local RECEIVERS = { RDD = "rdd:", Context = "sc:", Partitioner = "partitioner:" }

--- Splits an annotation after its type, which ends at a space outside brackets that follows no `:`, `,` or `|`.
---@param text string
---@return string type
---@return string rest
local function splitType(text)
  local masked = text:gsub("%b()", function(part) return ("x"):rep(#part) end)
  for _, brackets in ipairs({ "%b{}", "%b<>" }) do
    masked = masked:gsub(brackets, function(part) return ("x"):rep(#part) end)
  end
  local last = masked:find("[^:,| ] [^|]") or #text
  return text:sub(1, last), text:sub(last + 2)
end

---@param entry sparkl.ManualEntry
---@param tag string
---@param text string
local function addType(entry, tag, text)
  if tag == "param" then
    local name, mark, rest = text:match("^([%w_.]+)(%??) (.*)$")
    local kind, note = splitType(rest)
    table.insert(entry.types.params, { name = name, type = kind, optional = mark == "?", note = note })
  elseif tag == "return" then
    local kind, rest = splitType(text)
    local name, note = rest:match("^([%w_]*) ?(.*)$")
    table.insert(entry.types.returns, { name = name ~= "" and name or nil, type = kind, optional = false, note = note })
  end
end

---@param entry sparkl.ManualEntry
---@return string
local function callOf(entry)
  local optional = {}
  for _, param in ipairs(entry.types.params) do optional[param.name] = param.optional end
  local required = #entry.params
  while optional[entry.params[required]] do required = required - 1 end
  local text = table.concat(entry.params, ", ", 1, required)
  for i = required + 1, #entry.params do text = text .. (i > 1 and " [, " or "[") .. entry.params[i] end
  local receiver = RECEIVERS[entry.class] or entry.class .. "."
  return ("%s%s(%s%s)"):format(receiver, entry.name, text, ("]"):rep(#entry.params - required))
end

---@param entry sparkl.ManualEntry
---@param comment string[] its lines, without the dashes
local function describe(entry, comment)
  local prose, example = {}, {}
  for _, line in ipairs(comment) do
    local tag, text = line:match("^@(%a+) ?(.*)$")
    if tag then
      addType(entry, tag, text)
    elseif line:find("^     ") then
      example[#example + 1] = line:sub(6)
    elseif not line:find("^|") then
      prose[#prose + 1] = line:sub(2)
    end
  end
  local summary, details = (table.concat(prose, "\n") .. "\n\n"):match("^(.-)\n\n(.*)$")
  entry.summary = summary:gsub("\n", " "):match("^(.-)%s*$")
  entry.details = details:gsub("\n\n+", "\n\n"):match("^%s*(.-)%s*$")
  entry.example = table.concat(example, "\n")
  entry.call = callOf(entry)
end

---@param module string
---@param entries sparkl.ManualEntry[]
local function addEntries(module, entries)
  local comment = {}
  for line in core.source(module):gmatch("([^\n]*)\n") do
    local class, name, parameters = line:match("^function ([%w.]+)[:.](%w+)%((.-)%)")
    if class and (RECEIVERS[class] or (class .. "."):find("^sparkl%.")) then
      local entry = { module = module, class = class, name = name, params = {}, types = { params = {}, returns = {} } }
      for parameter in parameters:gmatch("[%w_.]+") do table.insert(entry.params, parameter) end
      describe(entry, comment)
      entries[#entries + 1] = entry
    end
    if line:find("^%-%-%-") then
      comment[#comment + 1] = line:sub(4)
    else
      comment = {}
    end
  end
end

--- Every public function, module by module.
---@return sparkl.ManualEntry[]
function manual.entries()
  local entries = {}
  for _, module in ipairs(base.modules) do addEntries(module, entries) end
  for _, module in ipairs(base.descriptions) do addEntries(module, entries) end
  return entries
end

return manual
