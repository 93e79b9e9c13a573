--- Combining, grouping and joining by key.
local base = require("sparkl.base")
local check = require("sparkl.check")
local core = require("sparkl.core")
local keys = require("sparkl.keys")

---@class sparkl.RDD
local RDD = base.RDD

local COGROUP_LIMIT = 1000

---@param rdd sparkl.RDD
---@param fold {add: function, merge?: function, create?: function, zero?: any}
---@param partitions any
---@return sparkl.RDD
local function combine(rdd, fold, partitions)
  local pairs = base.asPairs(rdd)
  return keys.derive("combine", { code = base.combiner(pairs, fold) }, { pairs }, partitions)
end

---@param zero any
---@return any
local function checkZero(zero) return check.that(zero ~= nil, zero, "zero", "a value") end

--- Folds the values of each key into one, with a function that is associative.
---
--- Values are folded in their order: first within each partition, then across partitions.
---
---     local words = sc:parallelize({{"a", 1}, {"b", 2}, {"a", 3}})
---     words:reduceByKey(function(a, b) return a + b end):collectAsMap() --> {a = 4, b = 2}
---@param f fun(a: any, b: any): any
---@param partitions? integer|sparkl.Partitioner
---@return sparkl.RDD
function RDD:reduceByKey(f, partitions) return combine(self, { add = check.func(f, "f") }, partitions) end

--- Like `reduceByKey`, but starts from a copy of `zero`.
---
--- A key may start from `zero` several times, so folding it in must change nothing.
---
---     sc:parallelize({{"a", "x"}, {"a", "y"}}):foldByKey("", function(a, b) return a .. b end):collect()
---     --> {{"a", "xy"}}
---@param zero any
---@param f fun(a: any, b: any): any
---@param partitions? integer|sparkl.Partitioner
---@return sparkl.RDD
function RDD:foldByKey(zero, f, partitions)
  return combine(self, { zero = checkZero(zero), add = check.func(f, "f") }, partitions)
end

--- Folds the values of each key into a state of another type, which starts as a copy of `zero`.
---
--- `add` folds a value into a state, and `merge` a state into a state. Both may change their first argument,
--- and return the new state.
---
---     local function add(s, x) s.sum, s.n = s.sum + x, s.n + 1 return s end
---     local function merge(a, b) return {sum = a.sum + b.sum, n = a.n + b.n} end
---     sc:parallelize({{"a", 1}, {"a", 3}}):aggregateByKey({sum = 0, n = 0}, add, merge):collect()
---     --> {{"a", {sum = 4, n = 2}}}
---@param zero any
---@param add fun(state: any, value: any): any
---@param merge fun(a: any, b: any): any
---@param partitions? integer|sparkl.Partitioner
---@return sparkl.RDD
function RDD:aggregateByKey(zero, add, merge, partitions)
  local fold = { zero = checkZero(zero), add = check.func(add, "add"), merge = check.func(merge, "merge") }
  return combine(self, fold, partitions)
end

--- Like `aggregateByKey`, but `create` makes a state from a first value.
---
---     local function add(text, x) return text .. "," .. x end
---     sc:parallelize({{"a", 1}, {"a", 2}}):combineByKey(tostring, add, add):collect() --> {{"a", "1,2"}}
---@param create fun(value: any): any
---@param add fun(state: any, value: any): any
---@param merge fun(a: any, b: any): any
---@param partitions? integer|sparkl.Partitioner
---@return sparkl.RDD
function RDD:combineByKey(create, add, merge, partitions)
  create, add, merge = check.func(create, "create"), check.func(add, "add"), check.func(merge, "merge")
  return combine(self, { create = create, add = add, merge = merge }, partitions)
end

local error = error -- for streamGroups, which runs in tasks

--- Turns a partition that runs key, count, values, key, … into pairs of a key and an iterator.
---@param items fun(): any
---@return fun(): any, function?
local function streamGroups(items)
  local current, left = 0, 0
  return function()
    for _ = 1, left do items() end
    current, left = current + 1, 0
    local key = items()
    if key == nil then return nil end
    local group = current
    left = items()
    return key, function()
      if group ~= current then error("a streamed group can be read only until the next group starts", 2) end
      if left == 0 then return nil end
      left = left - 1
      return items()
    end
  end
end

--- Gathers the values of each key into a list, in their order.
---
--- With `{stream = true}` each key has an iterator instead, and its values need not fit in memory. The next
--- operation must read that iterator, as it cannot be stored.
---
---     local pairs = sc:parallelize({{"a", 1}, {"b", 2}, {"a", 3}})
---     pairs:groupByKey():collectAsMap() --> {a = {1, 3}, b = {2}}
---     local function last(values) local seen for x in values do seen = x end return seen end
---     pairs:groupByKey({stream = true}):mapValues(last):collectAsMap() --> {a = 3, b = 2}
---@param options? {stream?: boolean}
---@param partitions? integer|sparkl.Partitioner
---@return sparkl.RDD
---@overload fun(self: sparkl.RDD, partitions: integer|sparkl.Partitioner): sparkl.RDD
function RDD:groupByKey(options, partitions)
  if type(options) ~= "table" and partitions == nil then return self:groupByKey({}, options) end
  local pairs = base.asPairs(self)
  if not check.options(options, { stream = check.boolean }).stream then
    return keys.derive("group", nil, { pairs }, partitions)
  end
  local partitioner = keys.partitioner(partitions, { pairs })
  local spec = { kind = "group", params = { sequence = true }, pairs = false, partitioner = partitioner }
  return base.chain(base.derive(pairs, spec), "partition", streamGroups, true, true)
end

--- Groups the records by the key that a function gives. It takes the options of `groupByKey`.
---
---     sc:range(1, 5):groupBy(function(x) return x % 2 == 0 end):collectAsMap()
---     --> {[false] = {1, 3, 5}, [true] = {2, 4}}
---@param keyFn function
---@param options? {stream?: boolean}
---@param partitions? integer|sparkl.Partitioner
---@return sparkl.RDD
---@overload fun(self: sparkl.RDD, keyFn: function, partitions: integer|sparkl.Partitioner): sparkl.RDD
function RDD:groupBy(keyFn, options, partitions) return keys.by(self, keyFn):groupByKey(options, partitions) end

--- Gives each key that is in any of the RDDs, with a list of its values from each.
---
---     local left, right = sc:parallelize({{"a", 1}, {"a", 2}}), sc:parallelize({{"a", "x"}, {"b", "y"}})
---     left:cogroup(right):collectAsMap() --> {a = {{1, 2}, {"x"}}, b = {{}, {"y"}}}
---@param other sparkl.RDD
---@param ... sparkl.RDD|integer|sparkl.Partitioner more RDDs, and last the partitions
---@return sparkl.RDD
function RDD:cogroup(other, ...)
  local parents, count, partitions = { self, other, ... }, 2 + select("#", ...), nil
  if count > 2 and core.classOf(parents[count]) ~= "RDD" then
    partitions, parents[count], count = parents[count], nil, count - 1
  end
  check.integer(count, "the number of RDDs", 2, COGROUP_LIMIT)
  for i = 1, count do parents[i] = base.asPairs(check.rdd(parents[i], "argument " .. i - 1)) end
  return keys.derive("group", nil, parents, partitions)
end

---@param how "inner"|"left"|"right"|"full"|"semi"|"anti"
---@param left sparkl.RDD
---@param right any
---@param partitions any
---@return sparkl.RDD
local function join(how, left, right, partitions)
  local parents = { base.asPairs(left), base.asPairs(check.rdd(right, "other")) }
  return keys.derive("join", { how = how }, parents, partitions)
end

--- Gives `key, {left, right}` for every two pairs, one from each RDD, that have the same key.
---
--- It is an error if the two have no type of key in common, such as `17` against `"17"`.
---
---     local names, sales = sc:parallelize({{1, "Ann"}, {2, "Bob"}}), sc:parallelize({{1, 30}, {1, 12}})
---     names:join(sales):collect() --> {{1, {"Ann", 30}}, {1, {"Ann", 12}}}
---@param other sparkl.RDD
---@param partitions? integer|sparkl.Partitioner
---@return sparkl.RDD
function RDD:join(other, partitions) return join("inner", self, other, partitions) end

--- Like `join`, and also gives `key, {left, nil}` for a pair of this RDD that has no match.
---
---     sc:parallelize({{"a", 1}, {"b", 2}}):leftOuterJoin(sc:parallelize({{"a", "x"}})):collectAsMap()
---     --> {a = {1, "x"}, b = {2, nil}}
---@param other sparkl.RDD
---@param partitions? integer|sparkl.Partitioner
---@return sparkl.RDD
function RDD:leftOuterJoin(other, partitions) return join("left", self, other, partitions) end

--- Like `join`, and also gives `key, {nil, right}` for a pair of `other` that has no match.
---
---     sc:parallelize({{"a", 1}}):rightOuterJoin(sc:parallelize({{"a", "x"}, {"b", "y"}})):collectAsMap()
---     --> {a = {1, "x"}, b = {nil, "y"}}
---@param other sparkl.RDD
---@param partitions? integer|sparkl.Partitioner
---@return sparkl.RDD
function RDD:rightOuterJoin(other, partitions) return join("right", self, other, partitions) end

--- Like `join`, and also gives the pairs of either RDD that have no match, with nil for the missing side.
---
---     sc:parallelize({{"a", 1}}):fullOuterJoin(sc:parallelize({{"b", "y"}})):collectAsMap()
---     --> {a = {1, nil}, b = {nil, "y"}}
---@param other sparkl.RDD
---@param partitions? integer|sparkl.Partitioner
---@return sparkl.RDD
function RDD:fullOuterJoin(other, partitions) return join("full", self, other, partitions) end

--- Keeps the pairs whose key is not in `other`.
---
---     sc:parallelize({{"a", 1}, {"b", 2}}):subtractByKey(sc:parallelize({{"a", 0}})):collect() --> {{"b", 2}}
---@param other sparkl.RDD
---@param partitions? integer|sparkl.Partitioner
---@return sparkl.RDD
function RDD:subtractByKey(other, partitions) return join("anti", self, other, partitions) end

---@param pairs sparkl.RDD
---@param partitions any
---@return sparkl.RDD
local function firstOfEachKey(pairs, partitions)
  return keys.derive("combine", { native = "first" }, { pairs }, partitions)
end

--- Keeps the first of each set of equal records.
---
---     sc:parallelize({3, 1, 3, 1.0}):distinct(1):collect() --> {3, 1}
---@param partitions? integer|sparkl.Partitioner
---@return sparkl.RDD
function RDD:distinct(partitions)
  return keys.toRecords(firstOfEachKey(keys.fromRecords(self), partitions), "keys", self)
end

--- Keeps the first of the records for which a function gives the same key.
---
---     sc:parallelize({"Ant", "bee", "ANT"}):distinctBy(string.lower, 1):collect() --> {"Ant", "bee"}
---@param keyFn function
---@param partitions? integer|sparkl.Partitioner
---@return sparkl.RDD
function RDD:distinctBy(keyFn, partitions)
  return keys.toRecords(firstOfEachKey(keys.by(self, keyFn), partitions), "values", self)
end

--- The distinct records that are in both RDDs.
---
---     sc:parallelize({1, 2, 2, 3}):intersection(sc:parallelize({2, 4})):collect() --> {2}
---@param other sparkl.RDD
---@param partitions? integer|sparkl.Partitioner
---@return sparkl.RDD
function RDD:intersection(other, partitions)
  local left, right = keys.fromRecords(self), keys.fromRecords(check.rdd(other, "other"))
  local partitioner = keys.partitioner(partitions, { left, right })
  return keys.toRecords(join("semi", firstOfEachKey(left, partitioner), right, partitioner), "keys", self)
end

--- The records that are not in `other`, each as often as it is here.
---
---     sc:parallelize({1, 1, 2}):subtract(sc:parallelize({2, 4})):collect() --> {1, 1}
---@param other sparkl.RDD
---@param partitions? integer|sparkl.Partitioner
---@return sparkl.RDD
function RDD:subtract(other, partitions)
  local left, right = keys.fromRecords(self), keys.fromRecords(check.rdd(other, "other"))
  return keys.toRecords(join("anti", left, right, partitions), "keys", self)
end

--- The list of one key's values. With a hash or range partitioner, only one partition is read.
---
---     sc:parallelize({{"a", 1}, {"b", 2}, {"a", 3}}):lookup("a") --> {1, 3}
---@param key any
---@return any[]
function RDD:lookup(key)
  local params = { key = check.that(key ~= nil, key, "the key", "a value") }
  return (base.run(base.derive(base.asPairs(self), { kind = "lookup", params = params, pairs = false })))
end

--- A table with the number of pairs for each key.
---
---     sc:parallelize({{"a", 5}, {"b", 5}, {"a", 5}}):countByKey() --> {a = 2, b = 1}
---@return table<any, integer>
function RDD:countByKey()
  return (base.run(keys.derive("combine", { native = "count" }, { base.asPairs(self) }), { as = "map" }))
end

--- A table with the number of times that each value occurs.
---
---     sc:parallelize({"a", "b", "a"}):countByValue() --> {a = 2, b = 1}
---@return table<any, integer>
function RDD:countByValue() return keys.fromRecords(self):countByKey() end
