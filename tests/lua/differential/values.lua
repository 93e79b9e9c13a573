--- Random values as Lua source, with the awkward ones well represented.
local values = {}

---@generic T
---@param choices T[]
---@return T
function values.pick(choices) return choices[math.random(#choices)] end

local pick = values.pick

---@param most integer
---@param draw fun(): string
---@param separator? string
---@return string
local function several(most, draw, separator)
  local items = {}
  for i = 1, math.random(0, most) do items[i] = draw() end
  return table.concat(items, separator)
end

---@param text string
---@return string
local function quote(text)
  return '("' .. text:gsub('[%c"\\\128-\255]', function(byte) return ("\\%03d"):format(byte:byte()) end) .. '")'
end

local integers = {
  "0", "1", "(-1)", "2", "63", "64", "(-64)", "255", "256", "2147483647", "2147483648", "(-2147483649)", "4294967296",
  "9007199254740993", "(-9007199254740993)", "0x7fffffffffffffff", "0x8000000000000000", "0x7ffffffffffffffe",
}
local floats = {
  "0.0", "(-0.0)", "1.0", "(-1.0)", "0.5", "(-2.5)", "0.1", "1e15", "1e100", "1e308", "5e-324", "1e999", "(-1e999)",
  "(0/0)", "0x1p53", "0x1p63", "(-0x1p63)", "0x1p31", "123456789.123456789",
}
local words = {
  "a", "b", "ab", "Abc", "the", " ", " ", ",", ",", "=", "1", "42", "-7", "3.5", "1e2", "0x1F", "(", ")", "%", "\0",
  "\t", "\u{e9}", "\u{20ac}", "\xff", "k=v", "2026-03-16T23:47:30Z", ("x"):rep(31), ("9"):rep(19),
}
local classes = {
  "a", "b", ",", " ", "=", ".", "%a", "%d", "%s", "%S", "%w", "%W", "%p", "%l", "%u", "[^,]", "[%w_]", "[a-c1]", "%.",
}

---@return string
local function patternItem()
  if math.random(12) == 1 then return pick({ "()", "%b()", "%f[%w]", "%f[%W]", "(.)%1" }) end
  local item = pick(classes) .. pick({ "", "", "*", "+", "+", "-", "?" })
  return math.random(3) == 1 and "(" .. item .. ")" or item
end

--- By type.
---@type table<string, fun(): string>
local draw = {}
values.draw = draw

function draw.small() return ("(%d)"):format(math.random(-2, 6)) end
function draw.index() return tostring(math.random(3)) end
function draw.int() return math.random(4) == 1 and pick(integers) or ("(%d)"):format(math.random(-20, 100)) end
function draw.float() return math.random(3) == 1 and pick(floats) or ("(%.2f)"):format(math.random() * 40 - 10) end
function draw.num() return math.random(2) == 1 and draw.int() or draw.float() end
function draw.bool() return pick({ "true", "false" }) end
function draw.word() return quote(pick(words)) end
function draw.str() return quote(several(pick({ 1, 3, 8, 20 }), function() return pick(words) end)) end
function draw.key() return pick({ '"a"', '"b"', '"n"', '"the"', "1", "2", "2.0", "0", "100", "0.5", "true" }) end
function draw.scalar() return pick({ draw.int, draw.float, draw.str, draw.word, draw.bool })() end
function draw.any() return math.random(5) == 1 and "(nil)" or draw.scalar() end

function draw.nums()
  return ("({%s, %s, %s, %s})"):format(draw.num(), draw.num(), draw.int(), several(4, draw.num, ", "))
end

function draw.strs()
  return ("({%s, %s, %s, %s})"):format(draw.word(), draw.str(), draw.word(), several(3, draw.word, ", "))
end

function draw.dict()
  return "({" .. several(4, function() return ("[%s] = %s"):format(draw.key(), draw.int()) end, ", ") .. "})"
end

function draw.rec()
  local fields = "({i = %s, n = %s, s = %s, list = %s, maybe = %s})"
  return fields:format(draw.int(), draw.num(), draw.str(), draw.nums(), draw.any())
end

function draw.recs() return ("({%s, %s, %s})"):format(draw.rec(), draw.rec(), draw.rec()) end
function draw.point() return ("(setmetatable({x = %s, y = %s}, Point))"):format(draw.num(), draw.int()) end

function draw.pair() return ("({%s, %s})"):format(draw.scalar(), draw.any()) end

function draw.tree()
  local function entry() return ("[%s] = %s"):format(draw.key(), math.random(4) == 1 and draw.tree() or draw.any()) end
  return "({" .. several(3, entry, ", ") .. "})"
end

function draw.pattern()
  if math.random(200) == 1 then return quote(pick({ "(", "%", "[a", "%2" })) end
  return quote(pick({ "", "", "", "^" }) .. patternItem() .. several(2, patternItem) .. pick({ "", "", "", "$" }))
end

--- A record of no particular type.
function draw.stray() return pick({ draw.scalar, draw.scalar, draw.nums, draw.dict, draw.rec })() end

return values
