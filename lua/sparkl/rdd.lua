--- Transformations of one record at a time.
---
--- The comment of a public function is its manual. It has a line of summary; any details; an example, indented
--- by four spaces, in which `-->` gives the value of the expression before it; and the types.
local base = require("sparkl.base")
local check = require("sparkl.check")

---@class sparkl.RDD
local RDD = base.RDD

--- Replaces each record with what a function returns for it.
---
--- The result holds pairs if `f` is written to `return key, value`. A result of nil is an error.
---
---     sc:range(1, 3):map(function(x) return x * x end):collect() --> {1, 4, 9}
---     sc:parallelize({"a", "b"}):map(function(word) return word, 1 end):collect()
---     --> {{"a", 1}, {"b", 1}}
---@param f function
---@return sparkl.RDD
function RDD:map(f) return base.chain(self, "map", check.func(f, "f")) end

--- Makes a pair of each record from a function's two results, however the function is written.
---
---     sc:parallelize({"a=1"}):mapToPair(function(s) return s:match("(.)=(.)") end):collect() --> {{"a", "1"}}
---@param f function
---@return sparkl.RDD
function RDD:mapToPair(f) return base.chain(self, "map", check.func(f, "f"), true) end

--- Like `map`, but drops the records for which the first result is nil or false.
---
---     sc:parallelize({"1", "two", "3"}):filterMap(tonumber):collect() --> {1, 3}
---@param f function
---@return sparkl.RDD
function RDD:filterMap(f) return base.chain(self, "filterMap", check.func(f, "f")) end

--- Keeps the records for which a function returns anything but nil or false.
---
---     sc:range(1, 6):filter(function(x) return x % 2 == 0 end):collect() --> {2, 4, 6}
---@param f function
---@return sparkl.RDD
function RDD:filter(f) return base.chain(self, "filter", check.func(f, "f")) end

--- Replaces each record with any number of values.
---
--- `f` returns a list, an iterator of single values, or nil.
---
---     sc:parallelize({"to be", "or"}):flatMap(function(line) return line:gmatch("%S+") end):collect()
---     --> {"to", "be", "or"}
---@param f function
---@return sparkl.RDD
function RDD:flatMap(f) return base.chain(self, "flatMap", check.func(f, "f"), false) end

--- Replaces each record with any number of pairs.
---
--- `f` returns a list of `{key, value}` lists, an iterator with two results such as `pairs(t)`, or nil.
---
---     sc:parallelize({"a=1 b=2"}):flatMapToPair(function(s) return s:gmatch("(%a)=(%d)") end):collect()
---     --> {{"a", "1"}, {"b", "2"}}
---@param f function
---@return sparkl.RDD
function RDD:flatMapToPair(f) return base.chain(self, "flatMap", check.func(f, "f"), true) end

--- Turns `{key, value}` lists into pairs. An RDD of pairs is returned as it is.
---
---     sc:parallelize({{"a", 1}, {"b", 2}}):toPairs():filter(function(_, n) return n > 1 end):collect()
---     --> {{"b", 2}}
---@return sparkl.RDD
function RDD:toPairs() return base.asPairs(self) end

--- Replaces each pair's value, and keeps the key and the partitioner.
---
---     sc:parallelize({{"a", 1}}):mapValues(function(n) return n + 1 end):collect() --> {{"a", 2}}
---@param f fun(value: any): any
---@return sparkl.RDD
function RDD:mapValues(f) return base.chain(base.asPairs(self), "mapValues", check.func(f, "f")) end

--- Replaces each pair's value with any number of values, and keeps the key and the partitioner.
---
---     sc:parallelize({{"a", 1}}):flatMapValues(function(n) return {n, -n} end):collect()
---     --> {{"a", 1}, {"a", -1}}
---@param f fun(value: any): table|function|nil
---@return sparkl.RDD
function RDD:flatMapValues(f) return base.chain(base.asPairs(self), "flatMapValues", check.func(f, "f")) end

--- The key of each pair.
---
---     sc:parallelize({{"a", 1}, {"b", 2}}):keys():collect() --> {"a", "b"}
---@return sparkl.RDD
function RDD:keys() return base.chain(base.asPairs(self), "keys") end

--- The value of each pair.
---
---     sc:parallelize({{"a", 1}, {"b", 2}}):values():collect() --> {1, 2}
---@return sparkl.RDD
function RDD:values() return base.chain(base.asPairs(self), "values") end

--- Pairs each record with a key that a function makes of it.
---
---     sc:parallelize({"ant", "wasp"}):keyBy(string.len):collect() --> {{3, "ant"}, {4, "wasp"}}
---@param f function
---@return sparkl.RDD
function RDD:keyBy(f) return base.chain(self, "keyBy", check.func(f, "f")) end
