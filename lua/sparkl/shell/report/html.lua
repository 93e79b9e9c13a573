--- HTML and SVG in which every string is text: only what these functions return is markup.
---
---     html.p({ class = "note", "1 < 2", html.b({ "!" }) })
local text = require("sparkl.text")

---@class sparkl.shell.Markup
---@field source string
local Markup = {}

local ENTITIES = { ["&"] = "&amp;", ["<"] = "&lt;", [">"] = "&gt;", ['"'] = "&quot;" }
local VOID = { meta = true }

---@param value string|number
---@return string
local function escape(value)
  if math.type(value) == "float" then return ("%.6g"):format(value) end
  return (text.printableLines(tostring(value)):gsub('[&<>"]', ENTITIES))
end

---@param content any text, markup, false for nothing, or a list of these
---@param pieces string[]
local function append(content, pieces)
  if getmetatable(content) == Markup then
    pieces[#pieces + 1] = content.source
  elseif type(content) == "table" then
    for _, child in ipairs(content) do append(child, pieces) end
  elseif content then
    pieces[#pieces + 1] = escape(content)
  end
end

---@param tag string
---@param content table attributes by name, and children in order
---@return sparkl.shell.Markup
local function element(tag, content)
  local pieces = {}
  for name, value in pairs(content) do
    if type(name) == "string" and value then pieces[#pieces + 1] = (' %s="%s"'):format(name, escape(value)) end
  end
  table.sort(pieces)
  pieces = { "<", tag, table.concat(pieces), ">" }
  append(content, pieces)
  if not VOID[tag] then pieces[#pieces + 1] = "</" .. tag .. ">" end
  return setmetatable({ source = table.concat(pieces) }, Markup)
end

---@type table<string, fun(content: any): sparkl.shell.Markup>
local html = { trusted = function(source) return setmetatable({ source = source }, Markup) end }

return setmetatable(html, {
  __index = function(_, tag)
    return function(content) return element(tag, content) end
  end,
})
