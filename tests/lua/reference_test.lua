--- The manual is complete, and docs/api.md agrees with it. tests/shell/test_docs.py runs its examples.
local base = require("sparkl.base")
local manual = require("sparkl.manual")
local reference = require("reference")
local t = require("harness")

local entries = manual.entries()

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
  end)
end

t.test("docs/api.md is up to date", function()
  local page = t.read(reference.path)
  assert(page == reference.updated(page), "run build/sparkl tests/lua/reference.lua")
end)

t.finish()
