---@meta
--- The functions that the driver and tasks both have. They are written in C; this file describes them.
-- luacheck: no unused args

---@class sparkl
---@field null lightuserdata JSON's null, which unlike nil can be a record or an item of a list
local sparkl = {}

--- Splits text at each occurrence of a separator, which is plain text, and keeps empty fields.
---
---     sparkl.split("a,,b", ",") --> {"a", "", "b"}
---@param text string
---@param separator string
---@return string[]
function sparkl.split(text, separator) end

--- Takes the white space off both ends of a text.
---
---     sparkl.trim("  a b\n") --> "a b"
---@param text string
---@return string
function sparkl.trim(text) end

--- Sorts a list in place, stably and in the order of records, and returns it.
---
---     sparkl.sort({"bb", "c", "aa"}, function(word) return {-#word, word} end) --> {"aa", "bb", "c"}
---@generic T
---@param list T[]
---@param key? fun(item: T): any
---@return T[]
function sparkl.sort(list, key) end

--- Reads a time as seconds since 1970 in UTC; nil if the text is no such time.
---
--- Without a format it reads ISO 8601 and the times of access logs, with their offsets. A time without an offset
--- is in UTC, and one with a fraction of a second gives a float.
---
--- A format must match the whole text. It has `%Y %y` for the year, `%m %b %B` the month, `%d %e %j` the day,
--- `%a %A` the weekday, `%H %I %p %M %S` the time, `%f` a fraction, `%z %Z` the offset, `%s` seconds since 1970,
--- and `%F %T %R %D %%`, all as in C's `strftime` and in English. Fields left out are those of 1970-01-01 00:00.
--- It is an error to write a format in another style, such as `yyyy-MM-dd`, to read a field twice, or to read
--- 29 February without a year.
---
---     sparkl.parseTime("[02/Jan/1970:00:00:00 -0100]") --> 90000
---     sparkl.parseTime("1970-01-02T01:00:00+01:00") --> 86400
---     sparkl.parseTime("02.01.1970", "%d.%m.%Y") --> 86400
---@param text string
---@param format? string
---@return number?
function sparkl.parseTime(text, format) end

--- Writes seconds since 1970 as a time in UTC, by default in ISO 8601.
---
--- A format has the directives of `parseTime`, and also `%u %w` for the weekday's number and `%G %V` for the ISO
--- week. Only `%f` shows a fraction of a second, in six digits.
---
---     sparkl.formatTime(86400) --> "1970-01-02T00:00:00Z"
---     sparkl.formatTime(86400, "%d %b %Y") --> "02 Jan 1970"
---@param seconds number
---@param format? string
---@return string
function sparkl.formatTime(seconds, format) end

--- Registers a metatable under a name, so that records keep it when they are stored.
---
---     local Point = {}
---     Point.__index = Point
---     function Point:norm() return math.abs(self.x) + math.abs(self.y) end
---     sparkl.class("Point", Point)
---     sc:parallelize({setmetatable({x = 3, y = -4}, Point)}):first():norm() --> 7
---@generic T: table
---@param name string
---@param metatable T
---@return T
function sparkl.class(name, metatable) end

---@class sparkl.Task
---@field partition integer
---@field attempt integer
---@field stage integer
---@field location string the worker's name
---@field onCompletion fun(self: sparkl.Task, f: function)

--- In a task: its `partition`, `attempt`, `stage` and `location`.
---
--- `task:onCompletion(f)` has `f` called when the task ends, whether it succeeds, fails or stops early.
---
---     sc:range(1, 2, 1, 2):map(function(_) return sparkl.task().partition end):collect() --> {1, 2}
---@return sparkl.Task
function sparkl.task() end

return sparkl
