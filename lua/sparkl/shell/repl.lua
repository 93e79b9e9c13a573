--- The read-eval-print loop, on a terminal or over piped input.
local Nesting = require("sparkl.shell.nesting")
local Scope = require("sparkl.shell.scope")
local complete = require("sparkl.shell.complete")
local pretty = require("sparkl.pretty")
local text = require("sparkl.text")
local traceback = require("sparkl.shell.traceback")

local PROMPT, CONTINUATION = "sparkl> ", "   ...> "
local PIPED_WIDTH = 100
local SHORT_STATEMENT = 30 -- lines; a mistake in one is reported on its own line

---@class sparkl.shell.Repl
---@field host sparkl.shell.Host
---@field scope sparkl.shell.Scope
---@field editor? sparkl.shell.Editor nil for piped input
---@field commands table<string, function> these run when their name is typed alone
---@field line integer how many have been read
---@field chained? string the variable that a line starting with ":" goes on from
---@field continues? boolean whether the latest line was such a one
local Repl = {}
Repl.__index = Repl

---@return string?
local function historyPath()
  local home = os.getenv("HOME")
  return os.getenv("SPARKL_HISTORY") or home and home .. "/.sparkl_history"
end

---@param host sparkl.shell.Host
---@return sparkl.shell.Repl
function Repl.new(host)
  local self = setmetatable({ host = host, scope = Scope.new(), line = 0 }, Repl)
  if host.columns(io.stdin) and host.columns(io.stdout) then
    self.editor = host.editor(historyPath(), function(line) return complete(line, self.scope, host) end)
  end
  return self
end

---@param prompt string
---@return string? line nil at the end of input, or after a signal
function Repl:readLine(prompt)
  io.stdout:flush()
  local line
  if self.editor then line = self.editor:read(prompt) else line = io.stdin:read("L") end
  if not line or self.host.signal() then return nil end
  self.line = self.line + 1
  return (line:gsub("\r?\n$", ""))
end

--- Rewrites a line that starts with ":" to go on from the statement before, without running that again.
---@param code string
---@return string
function Repl:continueChain(code)
  self.continues = self.chained and code:find("^%s*:[^:]") ~= nil
  if not self.continues then return code end
  return self.chained == "_" and "_" .. code or ("%s = %s%s"):format(self.chained, self.chained, code)
end

---@param code string
---@return string? call
function Repl:asCommand(code)
  local name = code:match("^%s*(%a+)%s*$")
  local command = self.commands[name]
  return command and self.scope:get(name) == command and name .. "()" or nil
end

--- Adds a line to an unfinished statement; to a long one, all that it is sure to need.
---@param lines string[]
---@param nesting sparkl.shell.Nesting
---@return boolean added
function Repl:readMore(lines, nesting)
  local count = #lines
  repeat
    local line = self:readLine(CONTINUATION)
    if not line then break end
    lines[#lines + 1] = line
    nesting:add(line)
  until #lines <= SHORT_STATEMENT or #lines >= 2 * count or not nesting:isOpen()
  return #lines > count and not self.host.signal()
end

--- Reads lines until they make a whole statement.
---@return sparkl.shell.Statement? statement
---@return string? code
function Repl:read()
  local lines, nesting = { self:readLine(PROMPT) }, Nesting.new()
  if not lines[1] then return nil end
  local firstLine = self.line
  while true do
    local typed = table.concat(lines, "\n")
    local code = self:asCommand(typed) or self:continueChain(typed)
    local statement = self.scope:compile(code, firstLine)
    if statement.incomplete and #lines == 1 then nesting:add(typed) end
    if not (statement.incomplete and self:readMore(lines, nesting)) then
      if self.editor and typed:find("%S") then self.editor:remember(typed) end
      return not self.host.signal() and statement or nil, code
    end
  end
end

--- A string of several lines, such as explain() gives, is printed as text; any other value as a literal.
---@param ... any
---@return integer count
function Repl:print(...)
  local values, shown = table.pack(...), {}
  if values.n == 0 then return 0 end
  self.scope:declare("_", values[1])
  for i = 1, values.n do
    local value = values[i]
    local isReport = values.n == 1 and type(value) == "string" and #value < 20000 and value:find("\n.")
    shown[i] = isReport and text.printableLines((value:gsub("\n$", "")))
      or pretty.block(value, self.host.columns(io.stdout) or PIPED_WIDTH)
  end
  io.stdout:write(table.concat(shown, "\t"), "\n")
  return values.n
end

---@param message string
function Repl:complain(message)
  io.stdout:flush()
  if self.editor and self.host.signal() then io.stderr:write("\n") end -- after the terminal's ^C
  io.stderr:write(text.wrap(text.printableLines(message), self.host.columns(io.stderr) or math.maxinteger), "\n")
end

---@param code string
---@return string? variable that the statement assigns first
local function targetOf(code)
  return code:match("^%s*local%s+([%a_][%w_]*)%s*=") or code:match("^%s*([%a_][%w_.]*)%s*=")
end

---@param statement sparkl.shell.Statement
---@param code string
---@return boolean succeeded
function Repl:evaluate(statement, code)
  if not code:gsub("^%s*%-%-[^\n]*", ""):find("%S") then return true end
  ---@type boolean, any
  local succeeded, result = false, statement.problem and require("sparkl.shell.hints")(statement.problem)
  if statement.run then succeeded, result = xpcall(function() return self:print(statement.run()) end, traceback) end
  if succeeded then
    self.chained = result > 0 and "_" or targetOf(code)
    return true
  end
  -- A failed link of a chain may be typed again, but the links of a new chain must not join the one before.
  if not self.continues then self.chained = nil end
  if self.host.signal() ~= "PIPE" then self:complain(self.host.signal() and "interrupted" or tostring(result)) end
  return false
end

---@param host sparkl.shell.Host
---@return boolean succeeded false if a piped statement failed
return function(host)
  local self, succeeded = Repl.new(host), true
  local commands = { help = function(topic) print(require("sparkl.shell.help")(topic, host)) end }
  commands.exit, commands.quit = os.exit, os.exit
  for name, command in pairs(commands) do
    if rawget(_G, name) == nil then self.scope:declare(name, command) end
  end
  self.commands = commands
  if self.editor then print(("sparkl %s. `sc` is ready. help() lists the API; Ctrl-D leaves."):format(host.version)) end
  while not host.signal() do
    local statement, code = self:read()
    if statement then
      succeeded = self:evaluate(statement, code --[[@as string]]) and succeeded
    else
      if self.editor then print(host.signal() and "^C" or "") end
      if not host.signal() then break end
    end
    if self.editor then host.resume() end
  end
  return succeeded or self.editor ~= nil
end
