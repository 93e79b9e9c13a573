--- Checks of arguments. Each takes the value and what to call it, and returns the value or raises an error
--- that starts with the script's line and the operation: `job.lua:3: take: n must be an integer, not "5"`.
local core = require("sparkl.core")

local check = {}

local PARTITION_LIMIT = 10000000

---@param name any
---@param names table
---@return string
local function hint(name, names) return require("sparkl.suggest").hint(name, names) end

--- Raises an error about the call in progress.
---@param format string
---@param ... any
function check.fail(format, ...)
  local site, operation = core.call()
  error(("%s: %s: %s"):format(site, operation, format:format(...)), 0)
end

--- A value in a few words, for a message.
---@param value any
---@return string
function check.describe(value)
  local kind = type(value)
  if kind == "string" then return core.describe(value) end
  if kind == "nil" or kind == "number" or kind == "boolean" then return tostring(value) end
  local class = core.classOf(value)
  return class == "RDD" and "an RDD" or "a " .. (class or kind)
end

--- The check that the others are made of.
---@generic T
---@param holds any
---@param value T
---@param what string
---@param wanted string
---@return T
function check.that(holds, value, what, wanted)
  if not holds then check.fail("%s must be %s, not %s", what, wanted, check.describe(value)) end
  return value
end

--- A function. A table or userdata with `__call` comes back wrapped in one.
---@param value any
---@param what string
---@return function
function check.func(value, what)
  if type(value) == "function" then return value end
  local metatable = getmetatable(value)
  local callable = type(metatable) == "table" and rawget(metatable, "__call") and not core.classOf(value)
  check.that(callable, value, what, "a function")
  return function(...) return value(...) end
end

--- A function with no parameter that would always be nil.
---@param value any
---@param given integer the number of its arguments
---@param described string what they are
---@return function
function check.funcOf(value, given, described)
  local f = check.func(value, "f")
  local count = core.parameterCount(f)
  if count > given then check.fail("the function has %d parameters, but it is given %s", count, described) end
  return f
end

--- A function of an iterator over a partition.
---@param value any
---@return function
function check.partitionFunc(value) return check.funcOf(value, 1, "only an iterator over the partition") end

---@param value any
---@param what string
---@return string
function check.string(value, what) return check.that(type(value) == "string", value, what, "a string") end

---@param value any
---@param what string
---@return boolean
function check.boolean(value, what) return check.that(type(value) == "boolean", value, what, "true or false") end

--- Any number but NaN.
---@param value any
---@param what string
---@return number
function check.number(value, what) return check.that(math.type(value) and value == value, value, what, "a number") end

--- An integer, or a float that equals one, such as `1e6`.
---@param value any
---@param what string
---@param least? integer
---@param most? integer
---@return integer
function check.integer(value, what, least, most)
  local integer = math.type(value) and math.tointeger(value)
  check.that(integer, value, what, "an integer")
  if least and integer < least then check.fail("%s must be at least %d, not %d", what, least, integer) end
  if most and integer > most then check.fail("%s must be at most %d, not %d", what, most, integer) end
  return integer --[[@as integer]]
end

--- A number of partitions.
---@param value any
---@param what? string
---@return integer
function check.partitions(value, what)
  return check.integer(value, what or "the number of partitions", 1, PARTITION_LIMIT)
end

---@param value any
---@param what string
---@return table
function check.table(value, what) return check.that(type(value) == "table", value, what, "a table") end

--- A table whose keys are 1 to n.
---@param value any
---@param what string
---@return any[]
function check.list(value, what)
  check.that(type(value) == "table", value, what, "a list")
  if #value ~= rawlen(value) then value = table.move(value, 1, #value, 1, {}) end -- a proxy
  local stray, hole = core.listFault(value)
  if stray ~= nil then check.fail("%s must be a list, but it has the key %s", what, check.describe(stray)) end
  if hole then check.fail("%s must be a list, but its item %d is nil", what, hole) end
  return value
end

---@param value any
---@param what string
---@return sparkl.RDD
function check.rdd(value, what) return check.that(core.classOf(value) == "RDD", value, what, "an RDD") end

---@param value any
---@param what string
---@param names string[]
---@return string
function check.oneOf(value, what, names)
  for _, name in ipairs(names) do
    if value == name then return value end
  end
  local choices = table.concat(names, ", ")
  check.fail("%s must be one of %s, not %s%s", what, choices, check.describe(value), hint(value, names))
  return value
end

--- Nil, or what `checker` makes of the value: `check.optional(check.integer, seed, "the seed")`.
---@generic T
---@param checker fun(value: any, ...: any): T
---@param value any
---@param ... any
---@return T?
function check.optional(checker, value, ...)
  if value == nil then return nil end
  return checker(value, ...)
end

--- A checked copy of a table of options, which may be nil. `known` has a check for each option, a list of the
--- names that it may be, or true for anything: `{ overwrite = check.boolean, onError = { "fail", "skip" } }`.
---@param options any
---@param known table<string, true|string[]|fun(value: any, what: string): any>
---@return table<string, any>
function check.options(options, known)
  local checked = {}
  if options == nil then return checked end
  for name, value in pairs(check.table(options, "the options")) do
    local rule = known[name]
    if not rule then check.fail("there is no option %s%s", check.describe(name), hint(name, known)) end
    if type(rule) == "table" then
      value = check.oneOf(value, "the option " .. name, rule)
    elseif rule ~= true then
      value = rule(value, "the option " .. name)
    end
    checked[name] = value
  end
  return checked
end

--- A list of distinct names.
---@param columns any
---@param what string
---@return string[]
function check.columns(columns, what)
  local seen = {}
  if #check.list(columns, what) == 0 then check.fail("%s must name a column", what) end
  for _, name in ipairs(columns) do
    if seen[check.string(name, "a column")] then check.fail("%s has %s twice", what, check.describe(name)) end
    seen[name] = true
  end
  return columns
end

return check
