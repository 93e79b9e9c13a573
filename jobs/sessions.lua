-- Each client's visits, from web server logs.
local paths, options = require("lib.arguments")([[
Usage: sessions PATH... [--gap 30] [--output FILE]
Writes a CSV row for each visit. A visit ends when its client is silent for over --gap minutes.
Try: jobs/run sessions jobs/samples/logs
]], { gap = 30.0, output = "-" }, 1)
local parseRequest = require("lib.parse").request
local longestGap = options.gap * 60

local function visitsOf(host, hits)
  sparkl.sort(hits, function(hit) return hit.time end)
  local visits, first = {}, 1
  for last, hit in ipairs(hits) do
    if last == #hits or hits[last + 1].time - hit.time > longestGap then
      visits[#visits + 1] = {
        client = host,
        start = sparkl.formatTime(hits[first].time),
        seconds = hit.time - hits[first].time,
        requests = last - first + 1,
        entry = hits[first].path,
        exit = hit.path,
      }
      first = last + 1
    end
  end
  return visits
end

sc:textFile(paths)
  :filterMap(parseRequest)
  :map(function(request) return request.host, { time = request.time, path = request.path } end)
  :groupByKey()
  :flatMap(visitsOf)
  :sortBy(function(visit) return { visit.start, visit.client } end)
  :saveAsCsvFile(options.output, {
    single = true,
    columns = { "client", "start", "seconds", "requests", "entry", "exit" },
  })
