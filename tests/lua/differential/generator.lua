--- Makes a program from a seed: Lua source that returns a job, the records to run it on, and perhaps how often
--- to repeat one of them first, so that the others have types that the compiler has not seen.
---
--- In a template, with a type after each sign:
---
---     $  an expression; now and then one of another type     ?  a variable
---     &  a variable that may be assigned                     +  a new variable, for the rest of the block
---     @  a new variable, from the template's next line on    !  the same, but others never assign it
---
--- `^2` repeats the template's second variable, and a line of `...` is a block. At a line that starts with `end`
--- or `else`, the variables that the template and its blocks have made go out of scope.
local grammar = require("differential.grammar")
local values = require("differential.values")

local pick = values.pick

local generator = {}

local tableTypes = {
  nums = true, strs = true, dict = true, rec = true, recs = true, point = true, pair = true, tree = true,
}
local functionTypes = { binary = true, unary = true, thunk = true }
local recordTypes = {
  "int", "float", "num", "str", "str", "scalar", "nums", "strs", "rec", "rec", "rec", "recs", "point", "pair", "tree",
}
local capturedTypes = { "int", "num", "word", "nums", "strs", "dict", "rec", "tree", "pattern" }
--- The types whose variables also serve as each type.
local narrower = {
  int = { small = true },
  num = { small = true, int = true, float = true },
  str = { word = true },
  scalar = { int = true, num = true, float = true, str = true, word = true, bool = true },
  any = { int = true, num = true, str = true, bool = true, scalar = true },
}

---@class differential.Variable
---@field name string
---@field type string
---@field isFixed boolean
---@field isCaptured? boolean

---@class differential.Writer
---@field scope differential.Variable[]
---@field names integer how many variables there have been
---@field depth integer how much deeper expressions may nest
---@field blocks integer the same for blocks
local Writer = {}
Writer.__index = Writer

--- Prefers the newer ones.
---@param type string
---@param isAssigned boolean
---@return string?
function Writer:variable(type, isAssigned)
  local found
  for _, variable in ipairs(self.scope) do
    local fits = variable.type == type or not isAssigned and (narrower[type] or {})[variable.type]
    if fits and not (isAssigned and variable.isFixed) and (not found or math.random(2) == 1) then
      found = variable.name
    end
  end
  return found
end

---@return string
function Writer:live()
  local names = {}
  for _, variable in ipairs(self.scope) do
    local isShown = not functionTypes[variable.type] and not variable.isCaptured
    if isShown and math.random(4) > 1 then names[#names + 1] = variable.name end
  end
  return "{" .. table.concat(names, ", ") .. "}"
end

--- Fills in one of the templates that the variables allow.
---@param templates string[]
---@return string
function Writer:choose(templates)
  while true do
    local text = self:fill(pick(templates))
    if text then return text end
  end
end

--- A variable, a part of one, or a literal.
---@param type string
---@return string?
function Writer:leaf(type)
  local variable = self:variable(type, false)
  if variable and math.random(5) > 1 then return variable end
  local record = self:variable("rec", false)
  local field = ({ int = "i", num = "n", str = "s", nums = "list", any = "maybe" })[type]
  if record and field and math.random(3) > 1 then return record .. "." .. field end
  return values.draw[type] and values.draw[type]()
end

---@param type string
---@return string
function Writer:expression(type)
  if type == "live" then return self:live() end
  if math.random(300) == 1 and type ~= "small" and type ~= "index" and not tableTypes[type] then
    return "(" .. self:expression("any") .. ")"
  end
  local isLeaf = self.depth <= 0 or math.random(10) <= ((tableTypes[type] or type == "pattern") and 8 or 3)
  local leaf = isLeaf and self:leaf(type)
  if leaf then return leaf end
  self.depth = self.depth - 1
  local text = self:choose(type == "results" and grammar.results or grammar.expressions[type])
  self.depth = self.depth + 1
  return type == "results" and text or "(" .. text .. ")"
end

---@return string
function Writer:block()
  local lines = {}
  self.blocks = self.blocks - 1
  for i = 1, math.random(self.blocks > 0 and 4 or 2) do
    self.depth = math.random(3)
    lines[i] = self:choose(self.blocks > 0 and math.random(3) == 1 and grammar.compounds or grammar.statements)
  end
  self.blocks = self.blocks + 1
  return table.concat(lines, "\n")
end

---@param size integer
function Writer:forget(size)
  for i = #self.scope, size + 1, -1 do self.scope[i] = nil end
end

---@param type string
---@param isFixed boolean
---@return differential.Variable
function Writer:newVariable(type, isFixed)
  self.names = self.names + 1
  return { name = type .. self.names, type = type, isFixed = isFixed }
end

--- Nil if it needs a variable that is not there.
---@param template string
---@return string?
function Writer:fill(template)
  for sign, type in template:gmatch("([&?])(%l+)") do
    if not self:variable(type, sign == "&") then return nil end
  end
  local outer, lines, named, lasting = #self.scope, {}, {}, {}
  for line in template:gmatch("[^\n]+") do
    local declared = {}
    if line:find("^end[,) ]") or line:find("^else") then self:forget(outer) end
    lines[#lines + 1] = line == "..." and self:block() or line:gsub("([$&?+@!^])(%w+)", function(sign, word)
      if sign == "$" then return self:expression(word) end
      if sign == "^" then return named[tonumber(word)] end
      if sign == "&" or sign == "?" then
        named[#named + 1] = self:variable(word, sign == "&")
      else
        local variable = self:newVariable(word, sign == "!" or word == "word")
        table.insert(sign == "+" and lasting or declared, variable)
        named[#named + 1] = variable.name
      end
      return named[#named]
    end)
    table.move(declared, 1, #declared, #self.scope + 1, self.scope)
  end
  self:forget(outer)
  table.move(lasting, 1, #lasting, outer + 1, self.scope)
  return table.concat(lines, "\n")
end

--- Locals of the script, for the job's functions to capture.
---@return string
function Writer:captures()
  local lines = {}
  for _ = 1, math.random(0, 3) do
    local variable = self:newVariable(pick(capturedTypes), true)
    variable.isCaptured = true
    table.insert(self.scope, variable)
    lines[#lines + 1] = ("local %s = %s"):format(variable.name, values.draw[variable.type]())
  end
  return table.concat(lines, "\n")
end

---@param type string
---@return string
local function records(type)
  local lines, strayChance = {}, pick({ 8, 1000, 1000 })
  -- A table in place of a scalar or a point, or within a pair, could show its address.
  local stray = tableTypes[type] and type ~= "point" and type ~= "pair" and "stray" or "scalar"
  for i = 1, pick({ 40, 40, 40, 300 }) do
    lines[i] = values.draw[math.random(strayChance) == 1 and stray or type]() .. ","
  end
  return table.concat(lines, "\n")
end

---@param seed integer
---@return string source
function generator.program(seed)
  math.randomseed(seed)
  local writer = setmetatable({ scope = {}, names = 0, depth = 3, blocks = 3 }, Writer)
  local recordType = pick(recordTypes)
  return table.concat({
    grammar.prelude,
    "return function(rdd, sc)",
    "local shared = sc:broadcast(" .. values.draw.nums() .. ")",
    writer:captures(),
    writer:fill((pick(grammar.jobs):gsub("RECORD", recordType))),
    "end, {",
    records(recordType),
    math.random(4) == 1 and "}, 300" or "}",
  }, "\n")
end

return generator
