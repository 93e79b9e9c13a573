-- The connected components of a graph.
local paths, options = require("lib.arguments")([[
Usage: components PATH... [--top 10] [--output FILE]
Reads an edge on each line, as "a b", and prints the largest components, each named by its least node.
--output saves every node with its component. A rerun goes on from the checkpoint "components".
Try: jobs/run components jobs/samples/links.txt
]], { top = 10, output = "" }, 1)
local parse = require("lib.parse")
local function least(a, b) return a < b and a or b end
local function bothWays(a, b) return { { a, b }, { b, a } } end

local edges = sc:textFile(paths):filter(parse.isData):mapToPair(parse.edge):cache()

-- The large-star and small-star steps of Kiveris et al. turn each component into a star around its least
-- node. They need few rounds even on a long chain, where passing labels along edges needs one for each edge.
local function relink(neighbours, moves)
  return neighbours:groupByKey():flatMapToPair(function(node, others)
    local centre, moved = node, {}
    for _, other in ipairs(others) do centre = least(centre, other) end
    others[#others + 1] = node
    for _, other in ipairs(others) do
      if other ~= centre and moves(other, node) then moved[#moved + 1] = { other, centre } end
    end
    return moved
  end):distinct()
end

local stars = sc:iterate("components", math.maxinteger, edges, function(before)
  local large = relink(before:flatMapToPair(bothWays), function(other, node) return other > node end)
  local after = relink(large, function() return true end):cache()
  return after, after:count() == before:count() and after:subtract(before):isEmpty()
end)

local labels = edges:flatMapToPair(function(a, b) return { { a, a }, { b, b } } end):union(stars):reduceByKey(least)
if options.output ~= "" then labels:sortByKey():saveAsTextFile(options.output, { single = true }) end

local sizes = labels:map(function(_, label) return label, 1 end):reduceByKey(function(a, b) return a + b end)
print(("%d components"):format(sizes:count()))
sc:parallelize(sizes:takeOrdered(options.top, function(label, size) return { -size, label } end))
  :map(function(pair) return { component = pair[1], nodes = pair[2] } end)
  :show(options.top)
