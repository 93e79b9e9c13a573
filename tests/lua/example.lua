--- Runs the example of the manual that is on standard input.

--- Splits lines into statements, and the shortest expression that ends them.
---@param lines string[]
---@return string statements
---@return string expression
local function splitLast(lines)
  for first = #lines, 1, -1 do
    local statements, expression = table.concat(lines, "\n", 1, first - 1), table.concat(lines, "\n", first)
    local parses = expression:find("%S") and load("return " .. expression) and load(statements)
    if parses then return statements, expression end
  end
  error("no expression comes before --> in:\n" .. table.concat(lines, "\n"))
end

--- An example as a script, in which each `expression --> value` is a check.
---@param example string
---@return string
local function asScript(example)
  local script, pending = { 'local equal = require("harness").equal' }, {}
  for line in (example .. "\n"):gmatch("(.-)\n") do
    local code, wanted = line:match("^(.-)%-%-> (.*)$")
    pending[#pending + 1] = code or line
    if wanted then
      local statements, expression = splitLast(pending)
      script[#script + 1] = ("%s\nequal((%s), %s\n)"):format(statements, expression, wanted)
      pending = {}
    end
  end
  return table.concat(script, "\n") .. "\n" .. table.concat(pending, "\n")
end

assert(load(asScript(io.read("a")), "=example"))()
