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
  message = require("sparkl.shell.hints")(message)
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
