-- Traffic, errors and the busiest pages in web server logs.
local paths, options = require("lib.arguments")([[
Usage: weblog PATH... [--top 5]
Summarises Apache or nginx access logs, compressed or not. Times are UTC.
Try: jobs/run weblog jobs/samples/logs
]], { top = 5 }, 1)
local parseRequest = require("lib.parse").request

local unreadable = sc:accumulator(0)
local requests = sc:textFile(paths):filterMap(function(line)
  local request = parseRequest(line)
  if not request then unreadable:add(1) end
  return request
end):cache()

print(("%d requests; %d other lines"):format(requests:count(), unreadable:value()))

--- Prints the keys with the largest totals. `measure` gives a request's key and amount, or nil.
local function rank(title, measure)
  print("\n" .. title)
  local totals = requests:filterMap(measure):reduceByKey(function(a, b) return a + b end)
  local largest = totals:takeOrdered(options.top, function(key, total) return { -total, key } end)
  sc:parallelize(largest):toPairs():show(options.top)
end

rank("Requests by status", function(request) return request.status, 1 end)
rank("Requests by page", function(request) return request.path, 1 end)
rank("Errors by page", function(request)
  if request.status >= 400 then return request.path, 1 end
end)
rank("Bytes by client", function(request) return request.host, request.bytes end)
rank("Requests by hour", function(request) return sparkl.formatTime(request.time, "%Y-%m-%d %H:00"), 1 end)
