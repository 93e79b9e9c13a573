print(#sc:textFile(arg[1] .. "/tiny.txt"):filter(function(line) return #line > 0 end):collect())
