local lines = sc:textFile(arg[1] .. "/tiny.txt")
print(lines:map(function() return 1 end):fold(0, function(a, b) return a + b end))
