-- Writes nested JSON events, reads them back, and counts each section's errors and distinct visitors.
local path = arg[2] .. "/events"

sc:textFile(arg[1] .. "/access.log")
  :filter(function(line) return not line:find("/Mar/2026:0", 1, true) end)
  :map(function(line)
    local host, method, url, status = line:match('^(%S+)[^"]*"(%w+) (%S+)[^"]*" (%d+)')
    local segments = {}
    for segment in url:gmatch("[^/]+") do segments[#segments + 1] = segment end
    local event = { client = { ip = host }, request = { method = method, segments = segments } }
    if status ~= "200" then event.error = { code = tonumber(status) } end
    return event
  end)
  :saveAsJsonFile(path)

local events = sc:jsonFile(path):cache()
local function section(event) return event.request.segments[1] end

local errors = events
  :filter(function(event) return event.error and event.error.code >= 400 end)
  :keyBy(section)
  :countByKey()
local visitors = events
  :map(function(event) return section(event), event.client.ip end)
  :distinct()
  :mapValues(function() return 1 end)
  :reduceByKey(function(a, b) return a + b end)

for _, pair in ipairs(visitors:sortByKey():take(10)) do print(pair[1], pair[2], errors[pair[1]]) end
