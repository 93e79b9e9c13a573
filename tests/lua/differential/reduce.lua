--- Shrinks a program on which compiled and interpreted code differ, or which crashes, and prints it.
---
---     build/sparkl tests/lua/differential/reduce.lua SEED
---     build/sparkl tests/lua/differential/reduce.lua --check FILE     only shows the difference
package.path = arg[0]:gsub("[^/]*$", "../?.lua;", 1) .. package.path
local harness = require("harness")

local DIFFERS, MALFORMED, TIMED_OUT = 3, 1, 124 -- exit statuses

if arg[1] == "--check" then
  local difference = require("differential.compare").new():compare(harness.read(arg[2]))
  print(difference or "no difference")
  os.exit(difference and DIFFERS or 0)
end

local binary, path = os.getenv("SPARKL") or "build/sparkl", os.tmpname()

--- Each attempt has a process of its own, since it may crash or never end.
---@param source string
---@return string? report nil unless it still fails
local function failure(source)
  if not load(source) then return nil end
  assert(assert(assert(io.open(path, "wb")):write(source)):close())
  local quote = harness.quote
  local command = ("timeout 5 %s %s --check %s 2>&1"):format(quote(binary), quote(arg[0]), quote(path))
  local report, status = harness.shell(command)
  return status ~= 0 and status ~= MALFORMED and status ~= TIMED_OUT and report or nil
end

---@param source string
---@return string
local function withoutLines(source)
  local lines = sparkl.split(source, "\n")
  for _, size in ipairs({ 20, 10, 7, 6, 5, 4, 3, 2, 1 }) do
    local first = #lines - size + 1
    while first >= 1 do
      local rest = table.move(lines, first + size, #lines, first, table.move(lines, 1, first - 1, 1, {}))
      local fails = failure(table.concat(rest, "\n"))
      if fails then lines = rest end
      first = first - ((fails or size > 7) and size or 1)
    end
  end
  return table.concat(lines, "\n")
end

--- Puts a constant, or one of its parts, in place of each expression in parentheses.
---@param source string
---@return string
local function withSimplerExpressions(source)
  local first = source:find("%f[(]")
  while first do
    local expression = source:match("^%b()", first) or ""
    local isCall = source:find("^[%w)%]]", first - 1)
    local candidates = { "(1)", '("a")' }
    for part in expression:sub(2):gmatch("%b()") do candidates[#candidates + 1] = part end
    local step = 1
    for _, candidate in ipairs(not isCall and #expression > 8 and candidates or {}) do
      local simpler = source:sub(1, first - 1) .. candidate .. source:sub(first + #expression)
      if failure(simpler) then
        source, step = simpler, 0
        break
      end
    end
    first = source:find("(", first + step, true)
  end
  return source
end

local source = require("differential.generator").program(assert(math.tointeger(tonumber(arg[1])), "give a seed"))
if failure(source) then source = withoutLines(withSimplerExpressions(withoutLines(source))) end
print(source)
print(("--[==[ %s]==]"):format(failure(source) or "no difference\n"))
os.remove(path)
