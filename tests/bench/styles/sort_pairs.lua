-- Splits each line into its key and the rest, and puts them together again after the sort.
sc:textFile(arg[1] .. "/records.txt")
  :map(function(line) return string.sub(line, 1, 23), string.sub(line, 24) end)
  :sortByKey()
  :map(function(key, rest) return key .. rest end)
  :saveAsTextFile(arg[2] .. "/sorted")
