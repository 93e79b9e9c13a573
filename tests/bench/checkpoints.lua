-- For each run, prints the seconds that it takes to write cached records as a checkpoint, and to read them back.
local hits = sc:textFile(arg[1] .. "/access.log"):coalesce(1):map(function(line)
  local host, path, status, size = line:match('^(%S+) %S+ %S+ %[.-%] "%S+ (%S+) %S+" (%d+) (%d+)$')
  return { host = host, path = path, status = tonumber(status), size = tonumber(size) }
end):cache()
local records = hits:count()

local function secondsToCount(rdd)
  assert(rdd:count() == records)
  return sc:lastJob().seconds
end

for run = 1, tonumber(arg[2]) do
  local name = "hits" .. run
  print(secondsToCount(sc:union({ hits, sc:emptyRDD() }):checkpoint(name)), secondsToCount(sc:checkpointFile(name)))
end
