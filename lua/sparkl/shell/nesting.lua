--- Follows the open blocks, brackets and long strings of a statement, line by line, so that a long statement
--- need not be parsed again for each line.

---@class sparkl.shell.Nesting
---@field depth integer
---@field closer? string what ends the long string or comment that is open
---@field lost? boolean a quoted string has run past its line
local Nesting = {}
Nesting.__index = Nesting

local STEPS = {
  ["("] = 1, ["{"] = 1, ["["] = 1, ["do"] = 1, ["if"] = 1, ["function"] = 1, ["repeat"] = 1,
  [")"] = -1, ["}"] = -1, ["]"] = -1, ["end"] = -1, ["until"] = -1,
}

---@return sparkl.shell.Nesting
function Nesting.new() return setmetatable({ depth = 0 }, Nesting) end

---@param line string
---@param at integer
---@return integer? after
local function pastQuoted(line, at)
  local special = "[\\" .. line:sub(at, at) .. "]"
  local found = line:find(special, at + 1)
  while found and line:sub(found, found) == "\\" do found = line:find(special, found + 2) end
  return found and found + 1
end

--- Takes the token at `at`, and gives the place after it; nil if it takes the rest of the line.
---@param line string
---@param at integer
---@return integer?
function Nesting:take(line, at)
  if self.closer then
    local _, last = line:find(self.closer, at, true)
    if last then self.closer = nil end
    return last and last + 1
  end
  local isComment = line:find("^%-%-", at)
  local level, after = line:match("^%[(=*)%[()", isComment and at + 2 or at)
  if level then self.closer = "]" .. level .. "]" end
  if level or isComment then return after end
  if line:find("^['\"]", at) then
    after = pastQuoted(line, at)
    self.lost = self.lost or not after
    return after
  end
  local token = line:match("^[%w_]+", at) or line:sub(at, at)
  self.depth = self.depth + (STEPS[token] or 0)
  return at + #token
end

---@param line string
function Nesting:add(line)
  local at = 1 ---@type integer?
  while at and at <= #line do at = self:take(line, at) end
end

--- Whether the statement is sure to need more lines.
---@return boolean
function Nesting:isOpen() return not self.lost and (self.depth > 0 or self.closer ~= nil) end

return Nesting
