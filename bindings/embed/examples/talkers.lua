-- packets talkers.lua CAPTURE [N]: the N pairs of hosts that sent the most bytes of IPv4 over Ethernet.
-- luacheck: read globals packets net
local IPV4 = "\x08\x00"

local traffic = packets
  :filter(function(packet) return #packet.data >= 34 and packet.data:sub(13, 14) == IPV4 end)
  :map(function(packet) return packet.data:sub(27, 34), packet.length end)
  :reduceByKey(function(a, b) return a + b end)
  :map(function(hosts, bytes) return { net.address(hosts:sub(1, 4)), net.address(hosts:sub(5, 8)), bytes } end)

for _, row in ipairs(traffic:top(tonumber(arg[1]) or 10, function(row) return row[3] end)) do
  print(table.concat(row, "\t"))
end
