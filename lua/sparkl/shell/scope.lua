--- Compiles the REPL's statements so that the locals of one are the locals of the next.
---
--- A statement is compiled between two additions. Before it, the earlier locals that it mentions are declared,
--- and then joined to the variables that they stand for. After it comes a closure over each name in its text:
--- Lua's own scoping then shows which of those names are locals, and each closure keeps its variable alive.

---@class sparkl.shell.Scope
---@field holders table<string, function> for each local, a function whose only upvalue it is
local Scope = {}
Scope.__index = Scope

local LINES_PER_NAME = 1000

--- Loads code that starts at a line of the session. Lua counts lines only by reading them, so the later thousands
--- go into the chunk's name: line 2005 is "stdin+2000:5".
---@param code string
---@param line integer
---@return function? chunk
---@return string? problem
local function loadAt(code, line)
  local skipped = (line - 1) % LINES_PER_NAME
  local earlier = line - 1 - skipped
  return load(("\n"):rep(skipped) .. code, earlier > 0 and "=stdin+" .. earlier or "=stdin", "t")
end

---@return sparkl.shell.Scope
function Scope.new() return setmetatable({ holders = {} }, Scope) end

---@param code string
---@return string[] names every word that could be a variable
local function namesIn(code)
  local names, seen = {}, { _ENV = true }
  for word in code:gmatch("[%a_][%w_]*") do
    if not seen[word] and load("local " .. word .. " = 0") then names[#names + 1] = word end
    seen[word] = true
  end
  return names
end

---@param name string
---@param value any
function Scope:declare(name, value)
  self.holders[name] = function() return value end
end

--- The value of a local, or else of a global.
---@param name string
---@return any
function Scope:get(name)
  if self.holders[name] then return self.holders[name]() end
  return rawget(_G, name)
end

---@param code string
---@param names string[]
---@param line integer
---@return function? chunk
---@return string? problem
function Scope:load(code, names, line)
  local declared = {}
  for _, name in ipairs(names) do
    if self.holders[name] then declared[#declared + 1] = name end
  end
  local declaration = declared[1] and "local " .. table.concat(declared, ", ") or ""
  local outer, problem = loadAt(declaration .. " return function(...) " .. code .. "\nend", line)
  if not outer then return nil, problem end
  local chunk = outer()
  for index = 1, debug.getinfo(chunk, "u").nups do
    local holder = self.holders[debug.getupvalue(chunk, index)]
    if holder then debug.upvaluejoin(chunk, index, holder, 1) end
  end
  return chunk
end

---@param probes table<string, function>
function Scope:keepLocals(probes)
  for name, probe in pairs(probes) do
    local upvalue = debug.getupvalue(probe, 1)
    if upvalue == name then
      self.holders[name] = probe
    elseif not upvalue then -- Lua has folded a <const>
      self:declare(name, probe())
    end
  end
end

---@param problem string?
---@return boolean
local function endsTooSoon(problem) return problem ~= nil and problem:sub(-#"near <eof>") == "near <eof>" end

---@class sparkl.shell.Statement
---@field run? fun(): ... gives the values to print
---@field problem? string why it does not compile
---@field incomplete? boolean whether more lines may mend it

--- Compiles an expression or statements.
---@param code string
---@param line integer the number of its first line in the session
---@return sparkl.shell.Statement
function Scope:compile(code, line)
  local isExpression, expressionProblem = loadAt("return " .. code, 1)
  local isBlock, problem = loadAt(code, line)
  if not isExpression and not isBlock then
    return { problem = problem, incomplete = endsTooSoon(problem) or endsTooSoon(expressionProblem) }
  end

  local names = namesIn(code)
  if isExpression then code = "return " .. code end
  if not load(code .. "\n;return") then -- it ends by returning
    local chunk, limit = self:load(code, names, line)
    return { run = chunk, problem = limit }
  end
  local probes = {}
  for i, name in ipairs(names) do probes[i] = ("%s = function() return %s end"):format(name, name) end
  local chunk, limit = self:load(("%s\n;(...)({ %s })"):format(code, table.concat(probes, ", ")), names, line)
  return { run = chunk and function() return chunk(function(kept) self:keepLocals(kept) end) end, problem = limit }
end

return Scope
