--- The message handler for scripts: the error, then the user's own calls that led to it.
local core = require("sparkl.core")

local SHOWN_FRAMES = 12
local SEARCHED_FRAMES = 200 -- debug.getinfo is linear in the level, and an overflowed stack is very deep

---@param problem any
---@return string
local function messageOf(problem)
  local metatable = debug.getmetatable(problem)
  if type(problem) == "string" or metatable and metatable.__tostring then return tostring(problem) end
  return "error: " .. require("sparkl.pretty").inline(problem)
end

local LIBRARIES = { "sparkl", "string", "table", "math", "os", "io", "utf8" }

--- For a call of something that does not exist: the library function that may have been meant.
---@param message string
---@return string?
local function meant(message)
  local kind, name = message:match("^[^\n]*attempt to call a nil value %((%a+) '([%w_]+)'%)")
  local known = {}
  for _, library in ipairs(name and LIBRARIES or {}) do
    for field in pairs(package.loaded[library]) do known[field] = known[field] or library .. "." .. field end
  end
  for global, value in pairs(kind == "global" and _G or {}) do
    if type(global) == "string" and type(value) == "function" and global ~= name then known[global] = global end
  end
  return name and #name > 3 and known[require("sparkl.suggest").nearest(name, known)] or nil
end

---@param frame debuginfo
---@return boolean
local function isUsers(frame) return frame.currentline > 0 and not frame.source:find("^@sparkl/") end

---@return { place: string, name: string? }[]
local function usersFrames()
  local frames = {}
  for level = 2, SEARCHED_FRAMES do
    local frame = debug.getinfo(level, "Sln")
    if not frame then break end
    if isUsers(frame) then
      local place = frame.short_src .. ":" .. frame.currentline
      if #frames == 0 or frames[#frames].place ~= place then
        frames[#frames + 1] = { place = place, name = frame.name }
      end
    end
  end
  return frames
end

---@param problem any
---@return string
return function(problem)
  local message, frames = messageOf(problem), usersFrames()
  if frames[1] then
    frames[1].place = core.call() -- in a chain over several lines, Lua itself knows only the first
    -- An error that Lua raised inside the library is blamed on the user's call.
    local cause = message:match("^sparkl/[%w_/]+%.lua:%d+: (.*)")
    if cause then message = frames[1].place .. ": " .. cause end
  end
  local suggestion = meant(message)
  if suggestion then message = message:gsub("^[^\n]*", "%0; did you mean " .. suggestion .. "?") end
  local lines = { (message:gsub("^([^:]+:%d+: )(%w+: )%1", "%1%2")) } -- a task failed on its action's own line
  for i, frame in ipairs(frames) do
    if i > SHOWN_FRAMES then
      lines[#lines + 1] = "  ..."
      break
    elseif i > 1 or not message:find(frame.place .. ":", 1, true) then
      lines[#lines + 1] = "  called from " .. frame.place .. (frame.name and " in " .. frame.name or "")
    end
  end
  return table.concat(lines, "\n")
end
