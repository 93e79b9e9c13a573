-- Daily totals over a growing folder of logs, reading only the new files.
local paths = require("lib.arguments")([[
Usage: nightly PATH...
Writes requests, errors and bytes for each day in some access logs, as CSV.
Each file's totals are kept as a checkpoint, so a rerun reads only the files that are new or changed.
Try, twice: jobs/run nightly jobs/samples/logs
]], {}, 1)
local parseRequest = require("lib.parse").request

local function tally(request)
  local day = sparkl.formatTime(request.time, "%Y-%m-%d")
  return day, { requests = 1, errors = request.status >= 400 and 1 or 0, bytes = request.bytes }
end

local function add(a, b)
  return { requests = a.requests + b.requests, errors = a.errors + b.errors, bytes = a.bytes + b.bytes }
end

--- A checkpoint's name for a file: its own name, and a hash that tells folders apart.
local function nameFor(path)
  local hash = 0xCBF29CE484222325
  for i = 1, #path do hash = (hash ~ path:byte(i)) * 0x100000001B3 end
  return ("nightly-%.60s-%016x"):format(path:match("[^/]*$"):gsub("[^%w.-]", "_"), hash)
end

local perFile = {}
for i, file in ipairs(sc:listFiles(paths)) do
  local days = sc:textFile(file.path):filterMap(parseRequest):map(tally):reduceByKey(add, 1)
  perFile[i] = days:checkpoint(nameFor(file.path))
end
if #perFile == 0 then error("there are no files in " .. table.concat(paths, ", ")) end

sc:union(perFile)
  :reduceByKey(add)
  :sortByKey()
  :map(function(day, sum) return { day = day, requests = sum.requests, errors = sum.errors, bytes = sum.bytes } end)
  :saveAsCsvFile("-", { columns = { "day", "requests", "errors", "bytes" } })
