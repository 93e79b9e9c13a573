-- The summary is an object with methods.
local Summary = {}
Summary.__index = Summary
sparkl.class("Summary", Summary)

function Summary.new(degrees)
  return setmetatable({ low = degrees, high = degrees, sum = degrees, count = 1 }, Summary)
end

function Summary:widen(low, high)
  self.low = math.min(self.low, low)
  self.high = math.max(self.high, high)
end

function Summary:add(degrees)
  self:widen(degrees, degrees)
  self.sum = self.sum + degrees
  self.count = self.count + 1
  return self
end

function Summary:merge(other)
  self:widen(other.low, other.high)
  self.sum = self.sum + other.sum
  self.count = self.count + other.count
  return self
end

local summaries = sc:textFile(arg[1] .. "/stations.txt")
  :mapToPair(function(line) return line:match("(.-);(.*)") end)
  :mapValues(tonumber)
  :combineByKey(Summary.new, Summary.add, Summary.merge)

for name, s in summaries:sortByKey():toLocalIterator() do print(name, s.low, s.sum / s.count, s.high) end
