assert(arg[0]:find("main%.lua$"))
_G.total = sc:range(1, 3):map(require("neighbour").double):sum()
