-- Visits: each host's hits in time order, cut wherever half an hour passes without one.
local GAP = 30 * 60

local visits = sc:textFile(arg[1] .. "/access.log")
  :map(function(line)
    local host, time = line:match("^(%S+) %S+ %S+ %[(.-)%]")
    return host, sparkl.parseTime(time)
  end)
  :groupByKey()
  :flatMapValues(function(times)
    table.sort(times)
    local found, current = {}, nil
    for _, time in ipairs(times) do
      if current and time - current.last <= GAP then
        current.last, current.hits = time, current.hits + 1
      else
        current = { first = time, last = time, hits = 1 }
        found[#found + 1] = current
      end
    end
    return found
  end)
  :values()
  :cache()

print(visits:count())
print(visits:map(function(visit) return visit.last - visit.first end):max())
print(("%.4f"):format(visits:map(function(visit) return visit.hits end):mean()))
