-- The words that set each document apart from the others.
local paths, options = require("lib.arguments")([[
Usage: tfidf PATH... [--top 3]
Takes each file as a document, and prints its best words as: path, word, score.
The score is the word's share of the document, times ln(documents / documents that have the word).
Try: jobs/run tfidf jobs/samples/essays
]], { top = 3 }, 1)
local words = require("lib.parse").words
local documentCount = #sc:listFiles(paths)

local shares = sc:wholeTextFiles(paths):flatMapToPair(function(path, text)
  local counts, total, found = {}, 0, {}
  for word in words(text) do counts[word], total = (counts[word] or 0) + 1, total + 1 end
  for word, count in pairs(counts) do found[#found + 1] = { word, { path = path, share = count / total } } end
  return found
end):cache()

local rarities = shares
  :mapValues(function() return 1 end)
  :reduceByKey(function(a, b) return a + b end)
  :mapValues(function(documents) return math.log(documentCount / documents) end)

shares:join(rarities)
  :map(function(word, both) return both[1].path, { both[1].share * both[2], word } end)
  :topByKey(options.top) -- lists compare item by item, so by score
  :sortByKey()
  :flatMapValues(function(terms) return terms end)
  :map(function(path, term) return ("%s\t%s\t%.4f"):format(path, term[2], term[1]) end)
  :saveAsTextFile("-")
