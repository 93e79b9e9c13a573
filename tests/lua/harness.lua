--- The harness of the Lua tests. A file declares its tests and ends with `finish()`:
---
---     local t = require("harness")
---     t.test("counts", function() t.equal(sc:range(1, 3):count(), 3) end)
---     t.finish()
---
--- Run it as `build/sparkl tests/lua/x_test.lua [pattern]`; the pattern selects tests by name.
local harness = {}

--- Whether `tests/run --long` asked for the long version.
harness.long = os.getenv("SPARKL_LONG") == "1"

--- The interpreter, for tests that start another.
harness.program = os.getenv("SPARKL") or "build/sparkl"

local passed, failed = 0, 0
local folder, pathCount = nil, 0

--- A text that is the same for values with the same content, and tells integers from floats.
---@param value any
---@return string
function harness.show(value)
  if type(value) == "string" then return ("%q"):format(value) end
  if math.type(value) == "float" then
    return value ~= value and "nan" or (("%.17g"):format(value):gsub("^-?%d+$", "%0.0"))
  end
  if type(value) ~= "table" then return tostring(value) end
  local items, fields = {}, {}
  while rawget(value, #items + 1) ~= nil do items[#items + 1] = harness.show(value[#items + 1]) end
  for key, item in next, value do
    if math.type(key) ~= "integer" or key < 1 or key > #items then
      fields[#fields + 1] = ("[%s]=%s"):format(harness.show(key), harness.show(item))
    end
  end
  table.sort(fields)
  return "{" .. table.concat(table.move(fields, 1, #fields, #items + 1, items), ", ") .. "}"
end

---@param got string
---@param wanted string
---@param note? string
local function compare(got, wanted, note)
  if got == wanted then return end
  local first = 1
  while got:byte(first) == wanted:byte(first) do first = first + 1 end
  local from = math.max(1, first - 100)
  error(("%s\n  got    %s\n  wanted %s"):format(note or "", got:sub(from, from + 300), wanted:sub(from, from + 300)), 3)
end

---@param got any
---@param wanted any
---@param note? string
function harness.equal(got, wanted, note) compare(harness.show(got), harness.show(wanted), note) end

--- Two lists have the same items, in any order.
---@param got any[]
---@param wanted any[]
---@param note? string
function harness.sameItems(got, wanted, note)
  local function sorted(list)
    local texts = {}
    for i, item in ipairs(list) do texts[i] = harness.show(item) end
    table.sort(texts)
    return table.concat(texts, ", ")
  end
  compare(sorted(got), sorted(wanted), note)
end

---@param got number
---@param wanted number
---@param tolerance? number by default, a billionth of `wanted`
function harness.near(got, wanted, tolerance)
  local close = math.abs(got - wanted) <= (tolerance or math.abs(wanted) * 1e-9)
  if not close then error(("got %s, wanted about %s"):format(got, wanted), 2) end
end

--- The text has each of the fragments.
---@param text string
---@param ... string
function harness.contains(text, ...)
  for _, fragment in ipairs({ ... }) do
    if not text:find(fragment, 1, true) then error(("%q is not in: %s"):format(fragment, text), 2) end
  end
end

--- The function raises an error that has each of the fragments.
---@param action function
---@param ... string
---@return string message
function harness.raises(action, ...)
  local succeeded, problem = pcall(action)
  if succeeded then error("no error was raised", 2) end
  harness.contains(tostring(problem), ...)
  return tostring(problem)
end

--- The text as one word for the shell.
---@param text string
---@return string
function harness.quote(text) return "'" .. text:gsub("'", [['\'']]) .. "'" end

--- Runs a shell command.
---@param command string
---@return string output
---@return integer status
function harness.shell(command)
  local pipe = assert(io.popen(command))
  local output = pipe:read("a")
  return output, select(3, pipe:close())
end

--- A path in a new folder, which `finish` removes. With `content`, a file is written there.
---@param name string
---@param content? string
---@return string
function harness.path(name, content)
  folder = folder or harness.shell("mktemp -d"):match("[^\n]+")
  pathCount = pathCount + 1
  local parent = ("%s/%d"):format(folder, pathCount)
  assert(os.execute("mkdir " .. harness.quote(parent)))
  local path = parent .. "/" .. name
  if content then assert(assert(assert(io.open(path, "wb")):write(content)):close()) end
  return path
end

---@param path string
---@return string
function harness.read(path)
  local file <close> = assert(io.open(path, "rb"))
  return file:read("a")
end

--- An identity function for tasks, and a function that tells how often they have called it.
---@return fun(...: any): ... traced
---@return fun(): integer calls
function harness.traced()
  local path = harness.path("calls", "")
  local function traced(...)
    assert(io.open(path, "a")):write("."):close()
    return ...
  end
  return traced, function() return #harness.read(path) end
end

--- Runs `body` with a context of its own, which is then stopped.
---@param options table as for `sparkl.context`
---@param body fun(sc: sparkl.Context)
function harness.withContext(options, body)
  local context <close> = sparkl.context(options)
  body(context)
end

---@param name string
---@param body fun()
function harness.test(name, body)
  if arg[1] and not name:find(arg[1]) then return end
  local succeeded, problem = xpcall(body, debug.traceback)
  if succeeded then
    passed = passed + 1
  else
    failed = failed + 1
    print(("FAIL %s\n  %s"):format(name, (tostring(problem):gsub("\n%s*%[C%]: in function 'xpcall'.*", ""))))
  end
end

--- Prints the counts and exits, with a failure unless some tests ran and all passed.
function harness.finish()
  if folder then os.execute("rm -rf " .. harness.quote(folder)) end
  print(("%d passed, %d failed"):format(passed, failed))
  os.exit(failed == 0 and passed > 0, true)
end

return harness
