--- `help` in the REPL: the entries of the manual, for a terminal.
local base = require("sparkl.base")
local core = require("sparkl.core")
local manual = require("sparkl.manual")
local suggest = require("sparkl.suggest")
local text = require("sparkl.text")

local MAX_WIDTH = 100

local INTRODUCTION = [[
help("join") or help(rdd.join) explains one of these. Tab completes names and paths, Ctrl-R searches the
history, and Ctrl-C cancels a job. `_` is the last result, and a line that starts with ":" continues a chain.]]

local SECTIONS = {
  { class = "Context", title = "sc:" },
  { class = "RDD", title = "rdd:" },
  { class = "Partitioner", title = "partitioner:" },
  { class = "sparkl", title = "sparkl." },
}

local entries = manual.entries()

--- Fills each paragraph to the width. A list's items stay on their own lines.
---@param prose string
---@param width integer
---@return string
local function wrap(prose, width) return text.wrap(prose:gsub("([^\n])\n%f[^\n|-]", "%1 "), width) end

---@param label string
---@param item sparkl.ManualType
---@return string
local function typeLine(label, item)
  return ("  %s: %s%s"):format(label, item.type:gsub("sparkl%.", ""), item.note ~= "" and ", " .. item.note or "")
end

---@param entry sparkl.ManualEntry
---@param width integer
---@return string
local function page(entry, width)
  local types = {}
  for i, param in ipairs(entry.types.params) do types[i] = typeLine(param.name, param) end
  for _, result in ipairs(entry.types.returns) do
    types[#types + 1] = typeLine(result.name and "returns " .. result.name or "returns", result)
  end
  local parts = { entry.call .. "\n" .. wrap(entry.summary, width) }
  if entry.details ~= "" then parts[#parts + 1] = wrap(entry.details, width) end
  if types[1] then parts[#parts + 1] = table.concat(types, "\n") end
  if entry.example ~= "" then parts[#parts + 1] = entry.example:gsub("[^\n]+", "    %0") end
  return table.concat(parts, "\n\n")
end

---@param class string? by default, all
---@param width integer
---@return string
local function index(class, width)
  local parts = {}
  for _, section in ipairs(SECTIONS) do
    local names = {}
    for _, entry in ipairs(entries) do
      local part = (entry.class .. "."):match("^" .. section.class .. "%.(.*)")
      if part then names[#names + 1] = part .. entry.name end
    end
    table.sort(names)
    if (class or section.class) == section.class then
      parts[#parts + 1] = section.title .. "\n" .. text.grid(names, width - 2):gsub("[^\n]+", "  %0")
    end
  end
  parts[#parts + 1] = wrap(INTRODUCTION, width)
  return table.concat(parts, "\n\n")
end

--- The function that an entry describes.
---@param entry sparkl.ManualEntry
---@return any
local function functionOf(entry)
  if core.metatables[entry.class] then return base[entry.class][entry.name] end
  local owner = core.helpers()
  for part in entry.class:gmatch("%.(%w+)") do owner = owner[part] end
  return core.bodyOf(owner[entry.name])
end

---@param entry sparkl.ManualEntry
---@param topic string|function
---@return boolean
local function isAbout(entry, topic)
  if type(topic) == "function" then return core.bodyOf(topic) == functionOf(entry) end
  return entry.name == topic:match("[%w_]*$")
end

--- Names that contain the word, or else the nearest one.
---@param word string
---@return string[]
local function relatedTo(word)
  local names, related = {}, {}
  for i, entry in ipairs(entries) do
    names[i] = entry.name
    if entry.name:lower():find(word:lower(), 1, true) then related[#related + 1] = entry.name end
  end
  return related[1] and related or { suggest.nearest(word, names) }
end

---@param topic any a name, a function, or a value whose methods are wanted
---@param host sparkl.shell.Host
---@return string
return function(topic, host)
  local width = math.min(host.columns(io.stdout) or MAX_WIDTH, MAX_WIDTH)
  if type(topic) ~= "string" and type(topic) ~= "function" then
    return index(topic == core.helpers() and "sparkl" or core.classOf(topic), width)
  end
  local pages = {}
  for _, entry in ipairs(entries) do
    if isAbout(entry, topic) then pages[#pages + 1] = page(entry, width) end
  end
  if pages[1] then return table.concat(pages, "\n\n") end
  local related = type(topic) == "string" and relatedTo(topic) or {}
  local pointer = related[1] and "see " .. table.concat(related, ", ") or "help() lists the API"
  return wrap("There is no help on that; " .. pointer .. ".", width)
end
