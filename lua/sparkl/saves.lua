--- Saving records as text, CSV and JSON, and passing them through other programs.
local base = require("sparkl.base")
local check = require("sparkl.check")
local core = require("sparkl.core")
local suggest = require("sparkl.suggest")

---@class sparkl.RDD
local RDD = base.RDD

local NAMES_SHOWN = 8

---@class sparkl.SaveOptions
---@field overwrite? boolean replaces a file or an earlier output, which stays whole until the new one is
---@field single? boolean writes one file, not a folder of parts
---@field compression? "gzip"|"zstd"|"lz4"|"bzip2"|"xz"|"none" by default, as a single file's suffix says

---@class sparkl.CsvSaveOptions: sparkl.SaveOptions
---@field columns? string[] by default the first record's field names, sorted; for pairs, `key` and `value`
---@field header? boolean
---@field separator? string
---@field escapeFormulas? boolean with false, text that a spreadsheet would run is written as it is

---@param names string[]
---@return string
local function listed(names)
  local shown = {}
  for i = 1, math.min(#names, NAMES_SHOWN) do shown[i] = check.describe(names[i]) end
  return table.concat(shown, ", ") .. (#names > NAMES_SHOWN and ", ..." or "")
end

--- A column may be empty just in this data, as `error` is on a good day. So it is refused only if a field that was
--- left out is spelled much like it, or if every column is empty.
---@param rdd sparkl.RDD
---@param columns string[]
---@param absent string[] the columns that no record has
---@param fields string[]
---@return string? refusal
local function reviewColumns(rdd, columns, absent, fields)
  local isColumn, leftOut = {}, {}
  for _, column in ipairs(columns) do isColumn[column] = true end
  for _, field in ipairs(fields) do
    if not isColumn[field] then leftOut[#leftOut + 1] = field end
  end
  if #leftOut == 0 then return nil end
  for _, column in ipairs(absent) do
    local meant = suggest.nearest(column, leftOut)
    if meant and (#column > 2 or meant:lower() == column:lower()) then -- short names are all close to each other
      return ("no record has the column %s%s"):format(check.describe(column), suggest.hint(column, { meant }))
    end
  end
  local facts = ("no record has %s; the fields left out are %s"):format(listed(absent), listed(leftOut))
  if #absent == #columns then return facts end
  core.tell(core.contextOf(rdd), "saveAsCsvFile: " .. facts)
end

---@param rdd sparkl.RDD
---@param format string
---@param path any
---@param options any
---@param known table the format's own options, as for `check.options`
local function save(rdd, format, path, options, known)
  check.that(not check.string(path, "the path"):find("\0", 1, true), path, "the path", "free of zero bytes")
  known.overwrite, known.single = check.boolean, check.boolean
  known.compression = { "gzip", "zstd", "lz4", "bzip2", "xz", "none" }
  local params = check.options(options, known)
  params.format = format
  core.save(rdd, path, params, function(absent, fields) return reviewColumns(rdd, params.columns, absent, fields) end)
end

--- Saves a line for each record: in a folder of parts, in one file, or to standard output for `-`.
---
--- A pair is its key, a tab and its value; a table is JSON; a float has the fewest digits that read back the
--- same. A path that exists is refused before anything is computed.
---
---     sc:parallelize({{"pi", 3.14}}):toPairs():saveAsTextFile("constants")
---     sc:textFile("constants"):collect() --> {"pi\t3.14"}
---@param path string
---@param options? sparkl.SaveOptions
function RDD:saveAsTextFile(path, options) save(self, "text", path, options, {}) end

--- Saves a CSV row for each record, under a header.
---
--- A missing field is empty. A list or a pair fills the columns in order. Text that a spreadsheet would run as a
--- formula gets a `'` in front, which `csvFile` takes off.
---
---     sc:parallelize({{name = "Ada", born = 1815}}):saveAsCsvFile("people.csv", {single = true})
---     sc:textFile("people.csv"):collect() --> {"born,name", "1815,Ada"}
---@param path string
---@param options? sparkl.CsvSaveOptions
function RDD:saveAsCsvFile(path, options)
  save(self, "csv", path, options, {
    columns = check.columns,
    header = check.boolean,
    separator = check.string,
    escapeFormulas = check.boolean,
  })
end

--- Saves a line of JSON for each record; a pair is `[key, value]`.
---
---     sc:parallelize({{id = 1, tags = {"new"}}}):saveAsJsonFile("items")
---     sc:textFile("items"):collect() --> {'{"id":1,"tags":["new"]}'}
---@param path string
---@param options? sparkl.SaveOptions
function RDD:saveAsJsonFile(path, options) save(self, "json", path, options, {}) end

--- Passes each partition through a shell command, as lines, and gives the lines that it prints.
---
--- Records go to the command's input as `saveAsTextFile` writes them. An exit status other than 0 is an error.
---
---     sc:parallelize({"a", "b"}):pipe("tr a-z A-Z"):collect() --> {"A", "B"}
---@param command string
---@return sparkl.RDD
function RDD:pipe(command)
  check.that(not check.string(command, "the command"):find("\0", 1, true), command, "the command", "free of zero bytes")
  return base.derive(self, { kind = "pipe", params = { command = command }, pairs = false })
end
