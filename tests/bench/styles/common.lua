--- Helpers that several of the jobs here share.
local common = {}

function common.add(a, b) return a + b end

function common.split(text, separator)
  local fields, start = {}, 1
  while true do
    local stop = string.find(text, separator, start, true)
    if not stop then break end
    table.insert(fields, string.sub(text, start, stop - 1))
    start = stop + #separator
  end
  table.insert(fields, string.sub(text, start))
  return fields
end

function common.parseHit(line)
  local host, time, method, path, status, size =
    string.match(line, '^([%d.]+) %- %- %[([^%]]+)%] "(%u+) ([^ ]+) [^"]*" (%d%d%d) (%d+)')
  if not host then return nil, "bad line" end
  return { host = host, time = time, method = method, path = path, status = tonumber(status), size = tonumber(size) }
end

function common.printTop(rdd)
  for _, pair in ipairs(rdd:takeOrdered(10, function(key, value) return { -value, key } end)) do
    print(pair[1], pair[2])
  end
end

return common
