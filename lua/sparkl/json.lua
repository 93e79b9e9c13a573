---@meta
--- JSON, on the driver and in tasks. The functions are written in C; this file describes them.
-- luacheck: no unused args

---@class sparkl
local sparkl = {} -- luacheck: ignore 241

sparkl.json = {}

--- The metatable of every object that is read, so that one without fields is written as `{}`.
sparkl.json.Object = {}

--- A value as JSON text, with an object's fields sorted.
---
--- An empty table is `[]`, unless its metatable is `sparkl.json.Object`, as that of a decoded object is. A hole in a
--- list is `null`. NaN, infinities and text that is not UTF-8 are errors.
---
---     sparkl.json.encode({name = "Ada", born = 1815}) --> '{"born":1815,"name":"Ada"}'
---@param value any
---@return string
function sparkl.json.encode(value) end

--- The value of a JSON text, with integers exact.
---
--- `null` is an absent field in an object, and `sparkl.null` anywhere else.
---
---     sparkl.json.decode('{"ids": [1, 2.5], "note": null}') --> {ids = {1, 2.5}}
---@param text string
---@return any
function sparkl.json.decode(text) end
