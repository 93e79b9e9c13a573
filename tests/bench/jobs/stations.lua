local stats = sc:textFile(arg[1] .. "/stations.txt")
  :map(function(line)
    local name, degrees = line:match("^([^;]+);(.+)$")
    return name, tonumber(degrees)
  end)
  :aggregateByKey({ low = math.huge, high = -math.huge, sum = 0.0, count = 0 }, function(s, degrees)
    if degrees < s.low then s.low = degrees end
    if degrees > s.high then s.high = degrees end
    s.sum, s.count = s.sum + degrees, s.count + 1
    return s
  end, function(a, b)
    return {
      low = math.min(a.low, b.low), high = math.max(a.high, b.high), sum = a.sum + b.sum, count = a.count + b.count,
    }
  end)

for name, s in stats:sortByKey():toLocalIterator() do print(name, s.low, s.sum / s.count, s.high) end
