--- Tab completion: of variables, fields and methods, and of paths inside strings. It runs none of the user's code.
local base = require("sparkl.base")
local core = require("sparkl.core")
local text = require("sparkl.text")

local MAX_LISTED = 200

---@param line string
---@return string? content of the string that the line ends inside
local function openString(line)
  local mark, start, escaped
  for position, character in line:gmatch("()(.)") do
    if not mark and character:find("[\"']") then
      mark, start = character, position + 1
    elseif character == mark and not escaped then
      mark = nil
    end
    escaped = character == "\\" and not escaped
  end
  return mark and line:sub(start)
end

--- The tables in which a value's fields are found, nearest first.
---@param value any
---@return table[]
local function tablesOf(value)
  local class = core.classOf(value)
  if class then return { base[class] } end
  local tables = {}
  for _ = 1, 10 do
    if type(value) == "table" then tables[#tables + 1] = value end
    value = rawget(debug.getmetatable(value) or {}, "__index")
    if type(value) ~= "table" then break end
  end
  return tables
end

--- The tables that hold what can follow `before`, which ends with "." or ":".
---@param before string
---@param scope sparkl.shell.Scope
---@return table[]
local function membersAfter(before, scope)
  -- What a method returns is unknown without calling it; in a chain it is nearly always an RDD.
  if before:find("[)}]%s*:$") or before:find("^%s*:$") then return { base.RDD } end
  local first, rest = before:gsub("%.%.", "  "):match("([%a_][%w_]*)([%w_.]*)[.:]$")
  if not first then return {} end
  local value = scope:get(first)
  for name in rest:gmatch("[%w_]+") do
    local owners = tablesOf(value)
    value = nil
    for _, owner in ipairs(owners) do value = value or rawget(owner, name) end
  end
  return tablesOf(value)
end

---@param line string
---@param scope sparkl.shell.Scope
---@return string typed
---@return string[] candidates
local function namesFor(line, scope)
  local before, typed = line:match("^(.-)([%w_]*)$")
  local isMember = before:find("[.:]$") and not before:find("%.%.$")
  local names, seen = {}, {}
  for _, owner in ipairs(isMember and membersAfter(before, scope) or { scope.holders, _G }) do
    for name in next, owner do
      if type(name) == "string" and name:find("^[%a_][%w_]*$") and name:sub(1, #typed) == typed and not seen[name] then
        names[#names + 1], seen[name] = name, true
      end
    end
  end
  table.sort(names)
  return typed, names
end

---@param candidates string[]
---@return string
local function commonPrefix(candidates)
  local prefix = candidates[1]
  for _, candidate in ipairs(candidates) do
    while candidate:sub(1, #prefix) ~= prefix do prefix = prefix:gsub("[^\128-\191]?[\128-\191]*$", "", 1) end
  end
  return prefix
end

---@param candidates string[]
---@param width integer
---@return string
local function listing(candidates, width)
  local names = {}
  for i = 1, math.min(#candidates, MAX_LISTED) do names[i] = text.printable(candidates[i]:match("[^/]*/?$")) end
  if #candidates > MAX_LISTED then names[#names + 1] = ("… %d more"):format(#candidates - MAX_LISTED) end
  return text.grid(names, width)
end

---@param line string up to the cursor
---@param scope sparkl.shell.Scope
---@param host sparkl.shell.Host
---@return string? insertion
---@return string? choices to show, when there is nothing to insert
return function(line, scope, host)
  line = line:match("[^\n]*$")
  if not line:find("%S") then return "  " end
  local typed = openString(line)
  local candidates
  if typed then
    candidates = host.glob(typed:gsub("\\([\\\"'])", "%1"):gsub("[%[%]*?\\]", "\\%0") .. "*")
    for i, path in ipairs(candidates) do candidates[i] = text.printable((path:gsub("[\\\"']", "\\%0"))) end
  else
    typed, candidates = namesFor(line, scope)
  end
  if not candidates[1] then return nil end
  local insertion = commonPrefix(candidates):sub(#typed + 1)
  if insertion ~= "" then return insertion end
  return nil, candidates[2] and listing(candidates, host.columns(io.stdout) or 80)
end
