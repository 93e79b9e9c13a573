--- Reading files.
local base = require("sparkl.base")
local check = require("sparkl.check")
local core = require("sparkl.core")

---@class sparkl.Context
local Context = base.Context

--- A file, a folder, a glob, `-` for standard input, or a list of these.
---@alias sparkl.Path string|string[]

---@class sparkl.ListedFile
---@field path string
---@field size integer in bytes
---@field modified integer in seconds since 1970

---@class sparkl.ReadOptions
---@field minPartitions? integer
---@field splitSize? integer the bytes in a partition
---@field encoding? string any name that `iconv -l` lists; a byte-order mark comes first

---@class sparkl.TextOptions: sparkl.ReadOptions
---@field delimiter? string what ends a record, in place of a line end
---@field withSource? boolean gives pairs of `{path =, offset =}` and the line

---@class sparkl.CsvOptions: sparkl.ReadOptions
---@field header? boolean with false, every row is data and comes as a list
---@field columns? string[] names for all the columns, in place of the header's or of positions
---@field comment? string a character, such as `"#"`: lines that start with it are skipped
---@field separator? string by default whichever of `,` `;` tab `|` the file has
---@field skip? integer the lines before the header; by default, titles are found and skipped
---@field types? table<string|integer, "string"|"number"|"integer"|"boolean"|"date">
---@field missing? string[] texts that stand for an empty typed cell, such as `"NA"`
---@field decimal? "."|"," the decimal mark of typed numbers, for a file that does not show it
---@field dateOrder? "DMY"|"MDY"|"YMD" the order of typed dates, for a file that does not show it
---@field onError? "fail"|"skip"
---@field escapeFormulas? boolean with false, a `'` before a formula is kept

---@class sparkl.JsonOptions: sparkl.ReadOptions
---@field onError? "fail"|"skip"
---@field lines? boolean true if each line is a record, even a lone array; false if values span lines

---@param list any
---@param what string
---@return string[]
local function checkStrings(list, what)
  for _, item in ipairs(check.list(list, what)) do check.string(item, "an item of " .. what) end
  return list
end

---@param path any
---@return string[]
local function checkPaths(path)
  if type(path) == "string" then return { path } end
  check.that(type(path) == "table", path, "the path", "a string or a list of strings")
  return checkStrings(path, "the paths")
end

---@param least integer
---@return fun(value: any, what: string): integer
local function atLeast(least)
  return function(value, what) return check.integer(value, what, least) end
end

---@param types any
---@param what string
---@return table
local function checkTypes(types, what)
  for column, name in pairs(check.table(types, what)) do
    check.that(type(column) == "string" or math.type(column) == "integer", column, "a column", "a name or a position")
    check.oneOf(name, "the type of " .. check.describe(column), { "string", "number", "integer", "boolean", "date" })
  end
  return types
end

--- Checks options, or a number that stands for `minPartitions`.
---@param options any
---@param known table the format's own options, as for `check.options`
---@return table
local function checkOptions(options, known)
  if type(options) == "number" then return { minPartitions = check.partitions(options, "minPartitions") } end
  known.minPartitions, known.splitSize = check.partitions, atLeast(1)
  return check.options(options, known)
end

---@param sc sparkl.Context
---@param format string
---@param path any
---@param params table
---@param hasPairs? boolean
---@return sparkl.RDD
local function input(sc, format, path, params, hasPairs)
  params.format, params.paths = format, checkPaths(path)
  return base.derive(sc, { kind = "input", params = params, pairs = hasPairs or false })
end

--- The lines of text files.
---
--- Lines end at LF, CRLF or a lone CR. gzip, zstd, lz4, bzip2 and xz files are decompressed.
---
---     sc:parallelize({"to be", "or not"}):saveAsTextFile("lines.txt", {single = true})
---     sc:textFile("lines.txt"):collect() --> {"to be", "or not"}
---     sc:textFile("lines.*", {delimiter = " "}):first() --> "to"
---@param path sparkl.Path
---@param options? integer|sparkl.TextOptions a number is `minPartitions`
---@return sparkl.RDD
function Context:textFile(path, options)
  local known = { encoding = check.string, delimiter = check.string, withSource = check.boolean }
  local params = checkOptions(options, known)
  return input(self, "text", path, params, params.withSource)
end

--- The rows of CSV files, as tables keyed by the header.
---
--- Fields are strings unless `types` says otherwise; an empty typed cell is absent. The separator is found, and
--- empty rows and titles above the header are skipped.
---
---     sc:parallelize({"item;price", "tea;2,50"}):saveAsTextFile("prices.csv", {single = true})
---     sc:csvFile("prices.csv", {types = {price = "number"}}):collect() --> {{item = "tea", price = 2.5}}
---@param path sparkl.Path
---@param options? integer|sparkl.CsvOptions a number is `minPartitions`
---@return sparkl.RDD
function Context:csvFile(path, options)
  local params = checkOptions(options, {
    encoding = check.string,
    header = check.boolean,
    columns = check.columns,
    comment = check.string,
    separator = check.string,
    skip = atLeast(0),
    types = checkTypes,
    missing = checkStrings,
    decimal = { ".", "," },
    dateOrder = { "DMY", "MDY", "YMD" },
    onError = { "fail", "skip" },
    escapeFormulas = check.boolean,
  })
  if params.columns and params.header == nil then
    check.fail("with columns, say whether the file has a header to replace: header = true, or header = false")
  end
  return input(self, "csv", path, params)
end

--- The values of JSON files: one to a line, or the items of a file that is one array.
---
--- `null` is an absent field in an object, and `sparkl.null` in a list.
---
---     sc:parallelize({'{"id": 1, "tag": null}', '{"id": 2}'}):saveAsTextFile("events.json", {single = true})
---     sc:jsonFile("events.json"):collect() --> {{id = 1}, {id = 2}}
---@param path sparkl.Path
---@param options? integer|sparkl.JsonOptions a number is `minPartitions`
---@return sparkl.RDD
function Context:jsonFile(path, options)
  local known = { encoding = check.string, onError = { "fail", "skip" }, lines = check.boolean }
  return input(self, "json", path, checkOptions(options, known))
end

--- Pairs of each file's path and its whole content.
---
---     sc:parallelize({"a", "b"}):saveAsTextFile("whole.txt", {single = true})
---     sc:wholeTextFiles("whole.txt"):collect() --> {{"whole.txt", "a\nb\n"}}
---@param path sparkl.Path
---@param options? integer|sparkl.ReadOptions a number is `minPartitions`
---@return sparkl.RDD
function Context:wholeTextFiles(path, options)
  return input(self, "wholeText", path, checkOptions(options, { encoding = check.string }), true)
end

--- The bytes of files, as strings of one size.
---
---     sc:parallelize({"abc"}):saveAsTextFile("fixed.bin", {single = true})
---     sc:binaryRecords("fixed.bin", 2):collect() --> {"ab", "c\n"}
---@param path sparkl.Path
---@param size integer
---@param options? integer|{minPartitions?: integer, splitSize?: integer} a number is `minPartitions`
---@return sparkl.RDD
function Context:binaryRecords(path, size, options)
  local params = checkOptions(options, {})
  params.size = check.integer(size, "the size", 1)
  return input(self, "binary", path, params)
end

--- The files that a path names, in the order in which they would be read; there may be none.
---
---     sc:parallelize({"abc"}):saveAsTextFile("listed.txt", {single = true})
---     sc:listFiles("listed.*")[1].size --> 4
---@param path sparkl.Path
---@return sparkl.ListedFile[]
function Context:listFiles(path)
  base.observe(self, "a listing of files")
  return core.listFiles(checkPaths(path))
end
