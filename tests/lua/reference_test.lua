--- The manual is complete, docs/api.md agrees with it, and every example gives what it says.
local base = require("sparkl.base")
local manual = require("sparkl.manual")
local reference = require("reference")
local t = require("harness")

local entries = manual.entries()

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

--- Runs an example in an empty folder.
---@param example string
---@return string output
---@return integer status
local function run(example)
  local folder = t.path("example.lua", asScript(example)):match("^(.*)/")
  local command = 'program=$(realpath %s) && export LUA_PATH="$PWD/tests/lua/?.lua;;" && mkdir %s/work && cd %s/work'
    .. ' && "$program" ../example.lua 2>&1 </dev/null'
  return t.shell(command:format(t.quote(t.program), t.quote(folder), t.quote(folder)))
end

t.test("a wrong example fails", function()
  t.equal(select(2, run("local n = 3\nsc:range(1, n)\n  :count() --> 3")), 0)
  t.equal(select(2, run("local n = 3\nsc:range(1, n)\n  :count() --> 4")), 1)
end)

t.test("every public function is in the manual", function()
  local described, missing = {}, {}
  for _, entry in ipairs(entries) do described[entry.class .. "." .. entry.name] = true end
  local classes = { RDD = base.RDD, Context = base.Context, Partitioner = base.Partitioner, sparkl = sparkl }
  classes["sparkl.json"] = sparkl.json
  for class, members in pairs(classes) do
    for name, member in pairs(members) do
      local path = class .. "." .. name
      if type(member) == "function" and not described[path] then missing[#missing + 1] = path end
    end
  end
  t.equal(missing, {})
end)

for _, entry in ipairs(entries) do
  t.test(entry.call, function()
    assert(entry.summary:find("%.$"), "the summary must be a sentence")
    assert(entry.example ~= "", "there must be an example")
    local typed = {}
    for i, param in ipairs(entry.types.params) do typed[i] = param.name end
    t.equal(typed, entry.params, "each parameter must have a type")
    local output, status = run(entry.example)
    assert(status == 0, output)
  end)
end

t.test("the examples before the reference", function()
  local count = 0
  for example in t.read(reference.path):match("^(.-)<!%-%-"):gmatch("```lua\n(.-)\n```") do
    local output, status = run(example)
    assert(status == 0, output)
    count = count + 1
  end
  assert(count > 0)
end)

t.test("docs/api.md is up to date", function()
  local page = t.read(reference.path)
  assert(page == reference.updated(page), "run build/sparkl tests/lua/reference.lua")
end)

t.finish()
