print(sc:textFile(arg[1]):count())
