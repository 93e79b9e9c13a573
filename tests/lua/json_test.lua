local t = require("harness")
local twins = require("twins")

local encode, decode = sparkl.json.encode, sparkl.json.decode

local function values(text, options, name) return sc:jsonFile(t.path(name or "t.json", text), options):collect() end

t.test("decode keeps integers exact, and null where it has a place", function()
  t.equal(decode('[9223372036854775807, -9223372036854775808, 1.0, 1e2, "\\u00e9\\ud83d\\ude00\\u0000", null, {}]'),
    { math.maxinteger, math.mininteger, 1.0, 100.0, "é😀\0", sparkl.null, {} })
  t.equal(decode('{"b": null, "a": 1, "a": 2, "c": 3, "c": null}'), { a = 2 })
  t.equal(decode(" null "), sparkl.null)
end)

t.test("decode refuses what is not JSON, or cannot be kept", function()
  for text, why in pairs({ [""] = "empty", ["{'a': 1}"] = "quote", ["[1] 2"] = "out of place", ['"\xE9"'] = "UTF-8",
    ["9223372036854775808"] = "exact", ["[nul]"] = "word", [("["):rep(201) .. ("]"):rep(201)] = "nested" }) do
    t.raises(function() decode(text) end, "bad JSON", why)
  end
  t.equal(#encode(decode(("["):rep(200) .. ("]"):rep(200))), 400)
end)

t.test("encode", function()
  t.equal(encode({ b = { 1, nil, 2.0, 0.1, 1e100 }, a = 'q"\\\n\1é', c = {}, [5] = false }),
    '{"5":false,"a":"q\\"\\\\\\n\\u0001é","b":[1,null,2.0,0.1,1e+100],"c":[]}')
  t.raises(function() encode({ 0 / 0 }) end, "no such number")
  t.raises(function() encode("\xE9") end, "not UTF-8")
  t.raises(function() encode({ 1, ["1"] = 2 }) end, "spelled alike")
  t.raises(function() encode({ f = print }) end, "function")
end)

t.test("both work in tasks", function()
  local function double(text) return sparkl.json.encode({ n = decode(text).n * 2 }) end
  t.equal(sc:parallelize({ '{"n": 2}' }):map(double):collect(), { '{"n":4}' })
end)

t.test("lines, values that span lines, and one array give the same records", function()
  for _, text in ipairs({
    '{"a":1}\n{"a":["],\\""]}\n',
    '\xEF\xBB\xBF\r\n {"a":1}\r\n\r\n{"a":["],\\""]}',
    '{"a":1}{"a":["],\\""]}',
    '{\n  "a": 1\n}\n{\n  "a": [\n"],\\""\n]\n}\n',
    '[{"a":1},{"a":["],\\""]}]',
    '[\n  {"a": 1} ,\n  {"a": ["],\\""]}\n]\n',
  }) do
    for _, size in ipairs({ 1, 7, 100 }) do
      t.equal(values(text, { splitSize = size }), { { a = 1 }, { a = { '],"' } } }, text)
    end
  end
  t.equal(values("[ ]"), {})
  t.equal(values(""), {})
  t.equal(values('[1, "a", null]'), { 1, "a", sparkl.null })
end)

t.test("an empty object stays one, wherever it goes", function()
  local lines = { '{"a":{},"b":[],"c":[{},[],{"d":{}}],"n":1}', '{"a":[],"b":{},"c":[],"n":2}', "{}", "[]" }
  local input = t.path("t.jsonl", (table.concat(lines, "\n") .. "\n"):rep(300))
  local function rebuilt(r) return r.n and { a = r.a, b = r.b, c = r.c, n = r.n } or r end
  local function deep(value)
    if type(value) ~= "table" then return value end
    for key, item in pairs(value) do value[key] = deep(item) end
    return value
  end
  for name, through in pairs({
    itself = function(rdd) return rdd end,
    shuffle = function(rdd) return rdd:keyBy(function(r) return r.n or 0 end):groupByKey(3):values():flatMap(deep) end,
    sort = function(rdd) return rdd:sortBy(function(r) return r end) end,
    cache = function(rdd) return rdd:map(rebuilt):cache():checkpoint() end,
    deep = function(rdd) return rdd:map(deep) end,
    text = function(rdd) return rdd:map(function(r) return decode(encode(r)) end):map(rebuilt) end,
    driver = function(rdd, context) return context:parallelize(rdd:collect()) end,
    captured = function(rdd, context)
      local all = rdd:collect()
      local shared = context:broadcast(all)
      return context:range(1, #all):map(function(i) return i % 8 < 4 and all[i] or shared.value[i] end)
    end,
  }) do
    t.equal(twins.run(function(context)
      local out = t.path("out")
      through(context:jsonFile(input), context):saveAsJsonFile(out)
      return context:textFile(out):countByValue()
    end), { [lines[1]] = 300, [lines[2]] = 300, ["{}"] = 300, ["[]"] = 300 }, name)
  end
end)

twins.compiles("an object that loses its fields stays one", function(context)
  local input = t.path("t.jsonl", ('{"id":1,"user":{"key":"k"},"tags":["a"]}\n'):rep(300))
  local lines = context:jsonFile(input):map(function(r)
    r.user.key, r.tags[1] = nil, nil
    return r
  end):repartition(2):map(function(r)
    local rest = encode({ r.user, r.tags })
    r.id, r.user, r.tags = nil, nil, nil
    return { rest, r }
  end):collect()
  for i = 1, 300 do t.equal(encode(lines[i]), '["[{},[]]",{}]') end
  return lines
end)

t.test("an object is the same key as a table with its fields", function()
  local both = sc:parallelize({ decode('{"a":{"b":1}}'), { a = { b = 1 } }, { a = { b = 0 } }, decode('{"a":{"b":2}}'),
  })
  t.equal(both:distinct():sortBy(function(r) return r end):map(function(r) return r.a.b end):collect(), { 0, 1, 2 })
end)

twins.compiles("a function that decodes an empty object compiles", function(context)
  return context:parallelize({ '{"a":{}}', '{"a":{"n":1}}', '{"a":[]}' }):map(function(text)
    local a = decode(text).a
    return encode({ a, a.n or 0 })
  end):collect()
end)

t.test("files that were joined may each start with a byte-order mark", function()
  for _, text in ipairs({ '\u{feff}{"a":1}\r\n', '\u{feff}{\n"a":1\n}\n' }) do
    for _, size in ipairs({ 1, 100 }) do
      t.equal(values(text:rep(2), { splitSize = size }), { { a = 1 }, { a = 1 } })
    end
  end
end)

t.test("an inner object's escaped text survives being copied right next to itself", function()
  for _ = 1, 4 do t.equal(sparkl.json.decode('{"a":{"":"\\n"}}'), { a = { [""] = "\n" } }) end
end)

t.test("an empty object is otherwise an empty table", function()
  t.equal(encode({ decode('{"a":null}'), setmetatable({}, sparkl.json.Object), {} }), "[{},{},[]]")
  t.equal(#encode(decode("[" .. ("{},"):rep(50000) .. "{}]")), 150004)
  local both = sc:parallelize({ decode("{}"), {} }, 2)
  t.equal({ both:distinct():count(), both:flatMap(function(r) return r end):count() }, { 1, 0 })
  t.equal(both:map(function(r) r.x = 1 return encode(r) end):collect(), { '{"x":1}', '{"x":1}' })
  t.raises(function() sparkl.class("{}", {}) end, "sparkl.json.Object")
end)

t.test("lines that are arrays", function()
  t.equal(values("[1]\n[2]\n"), { { 1 }, { 2 } })
  t.equal(values("[1]\n", { lines = true }), { { 1 } })
  t.equal(values("[1]\n", nil, "t.jsonl"), { { 1 } })
end)

t.test("a bad value is an error with its line, or is skipped", function()
  t.raises(function() values('{"a":1}\n\n{"a":}\n') end, "t.json:3", "bad JSON")
  t.equal(values('{"a":\n{"a":1}\nnonsense\n{"a":2}\n', { onError = "skip" }), { { a = 1 }, { a = 2 } })
  t.equal(values('[{"a":1},\n{"a":},\n2]', { onError = "skip" }), { { a = 1 }, 2 })
end)

t.test("an array that is cut anywhere is an error", function()
  local text = '[1, {"a": "b"}, 22]'
  for size = 1, #text - 1 do
    t.raises(function() values(text:sub(1, size), { splitSize = 3, onError = "skip" }) end, "t.json:1", "not closed")
  end
  t.raises(function() values("[1 2]", { splitSize = 1 }) end, "comma")
end)

t.test("an escape at any place in a long item of an array", function()
  local items = {}
  for i = 0, 140 do items[#items + 1] = i % 3 == 0 and ("]"):rep(i) .. '"\\' or { ("{"):rep(i) .. '\\\\"', { i } } end
  t.equal(values(encode(items), { splitSize = 500 }), items)
end)

t.test("objects of many shapes, within each other", function()
  local records = {}
  for i = 1, 2000 do records[i] = { ["k" .. i] = { ["k" .. i + 1] = i, z = 1 }, z = i } end
  t.equal(values(encode(records)), records)
end)

t.finish()
