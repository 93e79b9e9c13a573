-- The most frequent words in some text files.
local paths, options = require("lib.arguments")([[
Usage: wordcount PATH... [--top 20] [--output FILE]
Counts words, ignoring punctuation and the case of A to Z. --output saves every count.
Try: jobs/run wordcount jobs/samples/essays
]], { top = 20, output = "" }, 1)
local words = require("lib.parse").words

local counts = sc:textFile(paths)
  :flatMap(words)
  :map(function(word) return word, 1 end)
  :reduceByKey(function(a, b) return a + b end)

local function mostFirst(word, count) return { -count, word } end

if options.output ~= "" then
  counts:sortBy(mostFirst):saveAsTextFile(options.output, { single = true })
else
  sc:parallelize(counts:takeOrdered(options.top, mostFirst))
    :map(function(pair) return { word = pair[1], count = pair[2] } end)
    :show(options.top)
end
