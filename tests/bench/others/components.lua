-- Connected components of a thinned graph: every page takes the least label among its neighbours.
local edges = sc:textFile(arg[1] .. "/links.txt")
  :flatMapToPair(function(line)
    local a, b = line:match("^(%d+)%s+(%d+)$")
    a, b = tonumber(a), tonumber(b)
    if a == b or (a + b) % 4 ~= 0 then return {} end
    return { { a, b }, { b, a } }
  end)
  :partitionBy(4)
  :cache()

local labels = edges:keys():distinct():map(function(page) return page, page end)
for _ = 1, 6 do
  labels = edges:join(labels)
    :map(function(_, both) return both[1], both[2] end)
    :union(labels)
    :reduceByKey(math.min)
    :cache()
end

local sizes = labels:map(function(_, label) return label, 1 end):reduceByKey(function(a, b) return a + b end)
for _, pair in ipairs(sizes:takeOrdered(5, function(label, n) return { -n, label } end)) do print(pair[1], pair[2]) end
