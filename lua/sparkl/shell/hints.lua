--- Adds to Lua's own messages what a newcomer to Lua, or to RDDs, probably meant.
local base = require("sparkl.base")

local LIBRARIES = { "sparkl", "string", "table", "math", "os", "io", "utf8" }

--- A pattern for the whole message, and the advice.
local ADVICE = {
  { "^[^\n]* near '!'$", "Lua has `~=` for != and `not` for !" },
  { "^[^\n]*call a table value %(for iterator", "loop over a table with ipairs(t) or pairs(t)" },
  { "^[^\n]*a function value[^\n]*\n  in %a*Partition", "a partition comes as an iterator: for x in items do" },
  { "^[^\n]*compare string with number.*\n  input: ", "what is read from a file is text until tonumber converts it" },
  { "^[^\n]*compare number with string.*\n  input: ", "what is read from a file is text until tonumber converts it" },
}

--- For a call of something that does not exist: the library function that may have been meant.
---@param message string
---@return string?
local function misspelt(message)
  local kind, name = message:match("^[^\n]*attempt to call a nil value %((%a+) '([%w_]+)'%)")
  if not name then return nil end
  local known = {}
  for _, library in ipairs(LIBRARIES) do
    for field in pairs(package.loaded[library]) do known[field] = known[field] or library .. "." .. field end
  end
  if kind == "method" and base.RDD[name] and not known[name] then
    return "RDDs have this method, but an action's result is a plain value"
  end
  for global, value in pairs(kind == "global" and _G or {}) do
    if type(global) == "string" and type(value) == "function" and global ~= name then known[global] = global end
  end
  local meant = #name > 3 and known[require("sparkl.suggest").nearest(name, known)]
  return meant and "did you mean " .. meant .. "?" or nil
end

---@param message string
---@return string?
local function setTooLate(message)
  local name = message:match("^[^\n]* a nil value %(global '([%w_]+)'%)\n  in ")
  if not name or rawget(_G, name) == nil then return nil end
  return "set it before defining the operation, which copies what its function uses"
end

---@param message string
---@return string
return function(message)
  local hint = setTooLate(message) or misspelt(message)
  for _, advice in ipairs(ADVICE) do hint = hint or message:find(advice[1]) and advice[2] or nil end
  local first, rest = message:match("^([^\n]*)(.*)")
  return hint and first .. "; " .. hint .. rest or message
end
