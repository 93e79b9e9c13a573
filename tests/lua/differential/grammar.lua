--- The templates that programs are made of. generator.lua explains the notation.
---
--- Programs must end, stay small, and not depend on an address or on the order of `pairs`.
local grammar = {}

--- By type. Each is put in parentheses.
grammar.expressions = {
  small = { "$int % 7 - 2", "#$str % 5", "$small + 1", "-$index" },
  index = { "$int % 3 + 1", "($int & 1) + 1", "$index + 0.0" },
  int = {
    "$int + $int", "$int - $int", "$int * $int", "$int // ($int | 1)", "$int % ($int | 1)", "$int // $int",
    "$int % 8", "$int % -3", "$int // 4", "$int % 4294967296", "-$int", "~$int", "$int & $int", "$int | $int",
    "$int ~ $int", "$int << $int", "$int >> $small", "$small", "#$str", "#$nums", "#$strs", "$str:len()", "$rec.i",
    "math.abs($int)", "math.max($int, $int)", "math.min($int, $int, $int)", "math.fmod($int, $int | 1)",
    "math.tointeger($num) or $int", "$str:byte($small) or $int", "$str:find($pattern) or 0",
    "$str:find($word, $small, true) or 0", "select(2, $str:gsub($pattern, ''))", "select('#', $results)",
    "$bool and $int or $int", "$dict[$key] or $int", "utf8.len($str) or -1", "tonumber($word, 16) or $int",
    "utf8.offset($word, $small) or 0", "math.random(10)", "math.random(-3, 3)", "rawlen($nums)", "factorial($small)",
    "?thunk()", "depth($tree, 3)", "size($tree)", "size($rec)", "#(bag($any, $any, $any))", "table.pack($results).n",
    "os.time({year = 2000 + $small, month = $int % 14, day = $int % 40, min = $small, isdst = $any})",
    "os.date('*t', $int % 4000000000).yday", "#{$str:byte($small, -1)}", "#{table.unpack($strs, $index)}",
    "math.randomseed($int, $small)", "setmetatable({}, {__index = function() return 7 end})[$key]",
  },
  float = {
    "$float + $num", "$num - $float", "$float * $num", "$num / $num", "$num / 4", "$num ^ $small", "$num ^ $num",
    "$num ^ 2", "$num ^ 0.5", "$float // $num", "$num % $float", "$float % 2", "-$float", "$int + 0.0",
    "math.sqrt($num)", "math.abs($float)", "math.sin($num)", "math.cos($num)", "math.exp($small)", "math.log($num)",
    "math.log($num, 2)", "math.log($num, $small)", "math.atan($num, $num)", "math.fmod($float, $num)",
    "select(2, math.modf($num))", "math.huge", "math.pi", "math.random()",
  },
  num = {
    "$int", "$int", "$float", "$float", "$num + $num", "$num - $num", "$num * $num", "$num // 3", "$num % 5", "-$num",
    "math.floor($num)", "math.ceil($num)", "math.abs($num)", "math.max($num, $num)", "math.min($num, $num)",
    "math.modf($num)", "tonumber($word) or $num", "tonumber($any) or $num", "$nums[$index]", "$nums[$small] or $num",
    "?nums[#$nums] or 0", "$rec.n", "$rec.list[$index]", "$bool and $num or $num", "?binary($num, $num)",
    "'10' + $num", "$num * '0.5'", "sum($num, $num, $num)", "sum(table.unpack($nums))", "apply(?binary, $num)",
    "math.max(table.unpack($nums))", "sparkl.parseTime($word) or $num", "$point.x", "$point:norm()",
    "assert($num, 'absent')", "shared.value[$index]", "setmetatable({x = $num, y = 1}, {__index = Point}):norm()",
    "Counter:new($num):next()", "($int % 1000000 + 0.0) * 69069 % 2 ^ 32",
  },
  bool = {
    "$num < $num", "$num <= $num", "$int > $float", "$float >= $int", "$int < $int", "$num == $num", "$int ~= $int",
    "$int % 2 == 0", "$str < $str", "$word >= $word", "$word == $word", "$any == $any", "$any ~= nil", "not $any",
    "$bool and $bool", "$bool or $bool", "not $bool", "$nums == $nums", "rawequal($rec, $rec)", "$point == $point",
    "$point < $point", "type($any) == 'string'", "math.type($num) == 'float'", "math.ult($int, $int)",
    "$str:match($pattern) ~= nil", "next($dict) == nil", "pcall(?binary, $num, $any)", "$tree == $tree",
    "({[$tree] = true})[$tree] ~= nil", "getmetatable($point) == Point", "?rec.list == ?nums",
    "?int + 0x20000000000000 == ^1 + 0x1p53", "?int + 0x1p62 < ^1 + 0x4000000000000000", "?int <= ^1 + 0.0",
  },
  word = { "$str:sub(1, $small)", "$strs[$index]", "$str:match('%w+') or ''", "tostring($small)" },
  str = {
    "$word", "$str .. $str", "$word .. $num", "$int .. ',' .. $word", "$str:sub($small)", "$str:sub($small, $small)",
    "$str:sub($int, $int)", "$str:upper()", "string.lower($str)", "$str:reverse()", "$word:rep($small)",
    "$word:rep($small, $word)", "string.char($int & 255, 65)", "utf8.char($int & 0xffff)", "tostring($any)",
    "tostring($num)", "('%d:%s'):format($int, $any)", "('%5.2f|%-4x|%g'):format($num, $int, $num)",
    "('%q %03d'):format($word, $small)", "$str:gsub($pattern, $word)", "$str:gsub($pattern, '<%0%1>', $small)",
    "$str:gsub('%a+', $dict)", "$str:gsub($pattern, function(m) return #tostring(m) > 1 and $word end)",
    "$str:gsub('%w', ?unary)", "?unary($str)", "table.concat($strs, $word)", "table.concat($nums, ' ', 1, $index)",
    "sparkl.trim($str)", "sparkl.formatTime($int % 4000000000)", "type($any)", "$rec.s", "$bool and $str or $str",
    "tostring($point)", "string.upper($num)", "$str:match($pattern) or $str",
    "os.date('!%F %T %a %j', $int % 4000000000)", "os.date($word, $small)", "string.char($str:byte(1, $small))",
    "('%q'):format($any)", "table.concat({$word:byte(1, -1)}, ' ')",
  },
  pattern = { "'[^' .. $separator .. ']+'", "$bool and $pattern or $pattern", "('(%%w+)%s'):format($separator)" },
  separator = { "','", "' '", "'='", "$bool and ',' or 'a'" },
  key = { "$word", "$small", "$index", "$bool" },
  scalar = { "$num", "$str", "$bool", "$any or $scalar" },
  any = {
    "$scalar", "$scalar", "$any and $any", "$any or $any", "$bool and $any", "$rec.maybe", "$rec.absent",
    "$nums[$small]", "$strs[$int]", "$dict[$key]", "$dict[$any]", "$rec[$word:sub(1, 1)]", "$results",
    "select($index // 1 | 0, $any, $results)", "tonumber($str)", "math.tointeger($num)", "rawget($dict, $key)",
    "leaf($tree[$key])", "leaf($tree.a)", "leaf($tree[1])", "select(-1, $any, $results)", "$pair[$index]", "$pair[2]",
    "$dict[$int % 50]",
  },
  nums = {
    "{$num, $num, $num}", "{$int, $int, $int, $int}", "{$float, $float, $float}", "$rec.list",
    "{0, 0, 0, table.unpack($nums, 1, 3)}", "$bool and $nums or $nums", "{1, 2, 3, $str:byte(1, $small)}",
    "mapped($nums, function(v) return v * $small end)", "sparkl.sort({$num, $num, $num})",
    "{table.unpack($nums)}",
  },
  strs = { "{$word, $word, $str}", "sparkl.split($str .. ',,', ',')", "sparkl.split('a' .. $str .. 'aa', 'a')" },
  dict = { "{}", "{a = $int, b = $int}", "{[$key] = $int, $int, n = $int}" },
  rec = {
    "{i = $int, n = $num, s = $str, list = $nums, maybe = $any}", "{s = $word, list = $nums, n = $float, i = $int}",
    "$recs[$index]", "$bool and $rec or $rec",
  },
  pair = { "{$any, $any}", "{$key, $num}", "{$results}", "$bool and $pair or $pair", "{table.unpack($pair, 1, 2)}" },
  tree = {
    "{}", "{$any, $tree}", "{a = $tree, b = $any}", "{a = $any, n = $int, $tree}", "branch($tree[$key])",
    "branch($tree.a)", "branch($tree[2])", "$bool and $tree or $tree", "{[$key] = $tree}", "pass($tree)",
    "os.date('!*t', $int % 4000000000)",
  },
  recs = { "{$rec, $rec, $rec}" },
  point = { "Point.new($num, $num)", "$point + $point", "-$point" },
  storable = { "$scalar", "$num", "$str", "$nums", "$strs", "$rec", "$dict", "$recs", "$point", "$pair", "$tree" },
}

--- Expressions with any number of results.
grammar.results = {
  "$str:match($pattern)", "$str:match($pattern, $small)", "$str:find($pattern)", "$str:find($word, $small, $bool)",
  "$str:gsub($pattern, $word)", "$str:byte($small, $small)", "table.unpack($nums, 1, $index)", "divide($int, $small)",
  "math.modf($num)", "utf8.len($str)", "select(2, $any, $any, $any)", "$str:gmatch($pattern)()", "pass($any, $any)",
  "string.unpack('<i2 >I3 b x c2', $str .. '0123456789', $index)", "string.unpack('zs1', $str .. '\\0\\1abc')",
  "string.unpack('>f <d j', $word:rep(20, '.'))",
}

grammar.statements = {
  "local +int = $int", "local +num = $num", "local +num = 0", "local +float = $float", "local +str = $str",
  "local +bool = $bool", "local +any = $any", "local +any", "local +nums = $nums", "local +strs = $strs",
  "local +rec = $rec", "local +recs = $recs", "local +dict = $dict", "local +point = $point",
  "local +any, +any, +any = $results", "local +tree = $tree", "local +tree = {}", "local +pair = $pair",
  "local +thunk = counter($int)", "local +thunk = function() &int = ^2 + 1 return ^2 end",
  "local +thunk = function() return $int end", "if $bool then &thunk = counter($small) end",
  "&tree = $tree", "&tree = {a = ^1, b = $any}", "&tree, &tree = ^2, ^1", "&pair = $pair", "&point = $point",
  "&rec = {i = ^1.i + 1, n = ^1.n, s = $word, list = ^1.list}", "&nums = {^1[2], ^1[3], ^1[1] + $num}",
  "?tree.a = {b = $any}", "?tree.a = $any", "?tree[$key] = {$any, n = $int}", "?tree[$key] = $any", "?tree[1] = $word",
  "?tree.b = $tree", "?tree.a, ?tree.b = leaf(^2.b), leaf(^1.a)", "?pair[$index] = $any", "?pair[1] = $any",
  "&int = $int", "&num = $num", "&float = $float", "&any = $any", "&bool = $bool", "&str = $str:sub(1, 80)",
  "&num = ^1 + $num", "&int = ^1 + 1", "&str = ^1 .. $small", "&num, &num = ^2, ^1 + $num", "&nums = $nums",
  "&rec = $rec", "&any, &any = $results",
  "?nums[$index] = $num", "?nums[#^1 + 1] = $num", "?nums[$index] = ^1[$index] + $num", "table.insert(?nums, $num)",
  "table.insert(?strs, $index, $word)", "if #?nums > 3 then table.remove(^1) end",
  "if #?nums > 3 then &num = table.remove(^1, $index) end", "table.sort(?strs)",
  "table.sort(?nums, function(a, b) return a > b end)", "table.sort(?recs, function(a, b) return a.i < b.i end)",
  "?rec.n = $num", "?rec.i, ?rec.s = $int, $word", "?rec.maybe = $any", "?rec.list = $nums",
  "?rec.list[$index] = $num", "?recs[$index] = $rec", "?recs[$index].i = $int", "?point.x = $num",
  "?dict[$key] = $int", "?dict[$key] = nil", "?dict.n = (^1.n or 0) + 1", "table.move(?nums, 1, 2, 2)",
  "?dict[$int % 50] = $int", "?dict[$int % 50] = nil", "for i = 1, 30 do ?dict[i * 7 % 45 + $small] = i end",
  "for i = 40, 2, -3 do ?dict[i] = $bool and i or nil end", "&dict = {}\nfor i = 2, 9 do ^1[i] = $int end",
  "if $bool and $bool and $bool then error($word) end", "assert($any or $bool or $bool, $word)",
  "local +recs = {}\nfor i = 1, 3 do ^1[i] = {i = i, n = $num, s = $word, list = {i, $num, 0}} end",
  "local +nums = {1, 1, 0}\nfor i = 1, $index do ^1 = {^1[2], ^1[1] + ^1[2], ^1[3] + $num} end",
  "local +nums = {}\nfor i = 1, 4 do ^1[i] = $num end", "local +nums = {0}\nfor i = 1, 17 do ^1[i] = i / 2 end",
  "local +nums = {}\nfor i = 1, 5 do ^1[i] = $int if i == $index then ^1 = {1, 2, 3} end end",
  "local +dict, +word = {}, $word\nfor w in $str:gmatch('%w') do ^1[w] = (^1[w] or 0) + $small end",
  "local +dict, +word = {}, $word\nfor w in $str:gmatch('%w') do ^1[w] = ^1[w] and ^1[w] + 1 or 1 end",
  "local +dict, +str, +int = $dict, $str:sub(-20), $int\nif ^1[^2] then ^1[^2] = ^1[^2] + ^3 else ^1[^2] = ^3 end",
  "local +dict, +str = $dict, $str:sub(-20)\nif ^1[^2] == nil then ^1[^2] = 0 end ^1[^2] = ^1[^2] + 2",
  "local +dict, +str, +any = $dict, $str:sub(-20)\n^3 = ^1[^2] ^1[^2] = ^3 and ^3 + 1 or 1",
  "for k, v in pairs($nums) do &int = ^1 + (math.tointeger(k) or 0) * (math.type(v) == 'integer' and v or 1) end",
  "local +str, +int = $str:rep(9, ','), 1\nfor i = 1, 12 do local at = ^1:find(',', ^2 % 200 - $small, true)\n"
    .. "^2 = at and at + 1 or i end",
  "for i = 1, 3 do local new = {i, $int} if i == $index then &pair = new end end",
  "local +int = 0\ndo local last for i = 1, 3 do local new = {i} ^1 = ^1 * 4 + (last or new)[1] last = new end end",
  "for _, v in pairs($dict) do &int = ^1 + (math.type(v) == 'integer' and v or 1) end",
  "local +strs = {'', '', ''}\nfor k in pairs($dict) do ^1[#^1 + 1] = tostring(k) end\ntable.sort(^1)",
}

--- Statements with blocks.
grammar.compounds = {
  "if $bool then\n...\nend",
  "if $any then\n...\nelse\n...\nend",
  "if $bool then\n...\nelseif $bool then\n...\nelse\n...\nend",
  "for !small = 1, $small do\n...\nend",
  "for !small = $small, -1, -2 do\n...\nif $bool then break end\n...\nend",
  "for !float = 0.5, $small, 1.5 do\n...\nend",
  "do local !int = $int | 0\nfor !int = ^1, ^1 + $index, $index // 1 | 0 do\n...\nend end",
  "do local !small = 0\nwhile ^1 < 4 and $bool do ^1 = ^1 + 1\n...\nend end",
  "do local !small = 0\nrepeat ^1 = ^1 + 1\n...\nuntil ^1 > 3 or $bool end",
  "for !small = 1, 3 do\nif $bool then goto next_^1 end do\n...\nend ::next_^1:: end",
  "for !int, @num in ipairs($nums) do if ^1 > 5 then break end\n...\nend",
  "for !int, @word in ipairs($strs) do if ^1 > 5 then break end\n...\nend",
  "for _, @rec in ipairs($recs) do\n...\nend",
  "for @word in $str:sub(1, 40):gmatch('%S+') do\n...\nend",
  "for @any, @any in $word:gmatch($pattern) do\n...\nend",
  "for !int, !int in utf8.codes($word:sub(1, 4)) do\n...\nend",
  "local +num = 0\nfor !small = 1, $small do\n...\n^1 = ^1 + ^2 / 2\nend",
  "local +any\nfor !int, @num in ipairs($nums) do if ^2 > 5 then break end\n...\n"
    .. "if ^1 == nil or ^3 / 2 < ^1 then ^1 = ^3 / 2 end\nend",
  "for !small in countdown($small) do\n...\nend",
  "local +recs = {}\nfor !small = 1, 3 do\n...\n^1[^2] = $rec\nend",
  "local +nums = {}\ndo local all = {} for !small = 1, 3 do\n...\nall[^2] = function() return $num end\n"
    .. "end for i, f in ipairs(all) do ^1[i] = f() end end",
  "local +tree = {}\nfor !small = 1, 3 do local @tree = {a = ^1, n = ^2}\n...\n^1 = ^3\nend",
  "do local @rec = $rec\nfor _ = 1, 3 do local @rec = {i = $int, n = $num, s = $word, list = {1, 2, $num}}\n...\n"
    .. "if $bool then ^1 = ^2 end\nend &int = ^1.i + #^1.list end",
  "each($recs, function(@rec)\n...\nend)",
  "local function +binary(@num, @num)\n...\nif $bool then return $num end\nreturn $num\nend",
  "local +unary = function(@word)\n...\nreturn $word\nend",
}

--- What every program starts with, and its functions may capture.
grammar.prelude = [[
local Point = {}
Point.__index = Point
function Point.new(x, y) return setmetatable({x = x, y = y}, Point) end
function Point:norm() return self.x * self.x + self.y * self.y end
function Point.__add(a, b) return Point.new(a.x + b.x, a.y + b.y) end
function Point.__unm(a) return Point.new(-a.x, -a.y) end
function Point.__eq(a, b) return a.x == b.x end
function Point.__lt(a, b) return a.x < b.x end
function Point.__tostring(a) return "<" .. a.y .. ">" end
sparkl.class("Point", Point)
local Counter = {}
function Counter:new(n) self.__index = self return setmetatable({n = n}, self) end
function Counter:next() self.n = self.n + 1 return self.n end
local function factorial(n) if n <= 1 then return 1 end return n * factorial(n - 1) end
local function sum(...) local total = 0 for _, v in ipairs({...}) do total = total + v end return total end
local function pass(...) return ... end
local function apply(f, x) return f(x, 2) end
local function divide(a, b) if b == 0 then return nil, "zero" end return a // b, a % b end
local function mapped(list, f) local all = {} for i = 1, math.min(#list, 5) do all[i] = f(list[i]) end return all end
local function each(list, f) for i = 1, #list do f(list[i]) end end
local function counter(n) return function() n = n + 1 return n end end
local function bag(...) local t = {} for i = 1, select("#", ...) do t[#t + 1] = select(i, ...) end return t end
local function leaf(v) if type(v) ~= "table" then return v end end
local function branch(v) return type(v) == "table" and v or {v} end
local function size(t) local n = 0 for _ in pairs(t) do n = n + 1 end return n end
local function depth(t, most) return most > 0 and type(t) == "table" and 1 + depth(t.a, most - 1) or 0 end
local function countdown(n) return function() n = n - 1 if n >= 0 then return n end end end]]

--- The body of `function(rdd, sc)`, where the records of `rdd` have the type RECORD. `$live` is a list of some
--- of the variables.
grammar.jobs = {
  "return rdd:map(function(@RECORD)\n...\n...\nreturn $live\nend):collect()",
  "return rdd:map(function(@RECORD)\n...\n...\nreturn $live\nend):collect()",
  "return rdd:map(function(@RECORD)\n...\nreturn $scalar\nend):collect()",
  "return rdd:map(function(@RECORD)\nreturn {$num, $int, $str, $bool, $any}\nend):collect()",
  "return rdd:map(function(@RECORD)\n...\nif $bool then return $storable end\n...\nreturn $storable\nend):collect()",
  "return rdd:filter(function(@RECORD)\n...\nreturn $any\nend):collect()",
  "return rdd:filterMap(function(@RECORD)\n...\nreturn $any\nend):collect()",
  "return rdd:map(function(@RECORD)\n...\nreturn $rec\nend):filter(function(@rec)\n...\nreturn $bool\n"
    .. "end):map(function(@rec)\n...\nreturn $key, $live\nend):collect()",
  "return rdd:flatMap(function(@RECORD)\n...\nreturn $nums\nend):map(function(@num)\nreturn $scalar\nend):collect()",
  "return rdd:flatMap(function(@RECORD)\nreturn $str:gmatch('[^ ,]+')\nend):map(function(@word)\n...\n"
    .. "return $live\nend):collect()",
  "return rdd:flatMapToPair(function(@RECORD)\nlocal !small = $small\n...\nreturn function()\n^2 = ^2 - 1\n"
    .. "if ^2 < 0 or ^2 ~= ^2 then return nil end\n...\nreturn $key, $storable\nend\nend):collect()",
  "return rdd:map(function(@RECORD)\nreturn $key, $num\nend):reduceByKey(function(@num, @num)\n...\n"
    .. "return ^2 + $num\nend):collect()",
  "return rdd:map(function(@RECORD)\nreturn $index, $word\nend):reduceByKey(function(@word, @word)\n"
    .. "return (^2 .. $word):sub(-30)\nend):collect()",
  "return rdd:map(function(@RECORD)\nreturn $index, $rec\nend):reduceByKey(function(@rec, @rec)\n...\n"
    .. "return $rec\nend):collect()",
  "return rdd:keyBy(function(@RECORD)\nreturn $index\nend):aggregateByKey({i = 0, n = 0, s = '', list = {0, 0, 0}}, "
    .. "function(!rec, @RECORD)\n^2.i = ^2.i + 1\n...\n^2.n = $num\nreturn ^2\nend, function(!rec, @rec)\n...\n"
    .. "^4.i = ^4.i + ^5.i\nreturn ^4\nend):collect()",
  "return rdd:aggregate({}, function(!dict, @RECORD)\nlocal !key = $key\n^1[^3] = (^1[^3] or 0) + 1\n...\nreturn ^1\n"
    .. "end, function(a, b) return {a, b} end)",
  "return rdd:map(function(@RECORD)\nreturn $index, $num\nend):groupByKey():mapValues(function(!nums)\n"
    .. "^2 = {0, 0, table.unpack(^2, 1, math.min(#^2, 4))}\n...\nreturn $live\nend):collect()",
  "return rdd:sortBy(function(@RECORD)\n...\nreturn {$small, $scalar}\nend):collect()",
  "return rdd:mapPartitions(function(items)\nlocal out = {}\nlocal @num, @str, @dict = 0, '', {}\n"
    .. "for @RECORD in items do\n...\nout[#out + 1] = $scalar\nend\nreturn out\nend):collect()",
  "return rdd:mapPartitions(function(items)\nlocal @int, @tree = 0, {}\nreturn function()\nlocal @RECORD = items()\n"
    .. "if ^3 == nil then return nil end\n...\nreturn $storable\nend\nend):collect()",
  "return rdd:keyBy(function(@RECORD)\nreturn $index\nend):combineByKey(function(@RECORD)\nreturn $tree\n"
    .. "end, function(@tree, @RECORD)\n...\nreturn ^3\nend, function(a) return a end):collect()",
  "return rdd:map(function(@RECORD)\nreturn $index, $nums\nend):repartition(3):foldByKey({0, 0, 0}, "
    .. "function(!nums, @nums)\n...\nfor i = 1, 3 do ^2[i] = ^2[i] + ^3[i] end\nreturn ^2\nend):collect()",
  "return rdd:zipWithIndex():map(function(@RECORD, !int)\nreturn ^2, $rec\nend):leftOuterJoin(sc:range(1, 30):keyBy("
    .. "math.abs)):map(function(!int, both)\nlocal @rec, @any = both[1], both[2]\n...\nreturn $live\nend):collect()",
  "return rdd:map(function(@RECORD)\n...\nreturn ^1\nend):cache():map(function(@RECORD)\n...\n"
    .. "return ^2\nend):collect()",
  "local total = sc:accumulator(0)\nreturn {rdd:map(function(@RECORD)\ntotal:add($small)\n...\nreturn $scalar\n"
    .. "end):collect(), total:value()}",
  "return rdd:zipPartitions(rdd:keyBy(function(@RECORD)\nreturn $key\nend), function(left, right)\n"
    .. "local out, @num = {}, 0\nfor @RECORD in left do\nlocal @any, @RECORD = right()\n...\n"
    .. "out[#out + 1] = $live\nend\nreturn out\nend):collect()",
  "return rdd:keyBy(function(@RECORD)\nreturn $key\nend):groupByKey({stream = true}):mapValues(function(items)\n"
    .. "local @num, @str = 0, ''\nfor @RECORD in items do\n...\nif $bool and $bool then break end\nend\n"
    .. "return $scalar\nend):collect()",
  "return sc:source({splits = rdd:take(300), read = function(@RECORD)\n...\nreturn {$storable, $scalar}\n"
    .. "end}):coalesce(1):collect()",
  -- Tables so large that lookups run ahead, and that sums are put off.
  "local large = {}\nfor i = 1, 4200 do large[i % 2 == 0 and i // 2 or 'k' .. i] = {i, 'v' .. i} end\n"
    .. "return rdd:filter(function(@RECORD)\nreturn $bool or $bool\nend):map(function(@RECORD)\n...\n"
    .. "local @pair = large[$bool and $int % 2500 or 'k' .. $small] or {0, 0}\n^3 = {^3[1], ^3[2]}\n...\n"
    .. "return $live\nend):collect()",
  "return rdd:mapPartitions(function(items)\nlocal out, sums = {}, {}\nfor i = 1, 1600 do sums['k' .. i] = i end\n"
    .. "for @RECORD in items do\nlocal !str, !num = $str, $num\nsums[^2] = (sums[^2] or 0) + ^3\n"
    .. "local k = 'k' .. $small\nsums[k] = $small + (sums[k] or 0)\n"
    .. "if $bool and $bool then out[#out + 1], sums[k] = sums[$word] or 0, $bool and 1 or nil end\n"
    .. "end\nreturn {out, sums}\nend):collect()",
  "return rdd:mapPartitions(function(items)\nlocal t = {}\nfor i = 1, 1600 do t['k' .. i] = i end\n"
    .. "for @RECORD in items do\nlocal k, j, x, y = $str .. '', 'j' .. $small, $num, $num\n"
    .. "if t[k] then t[k] = t[k] + x else t[k] = x end\nif $bool and $bool then t[j] = nil end\n"
    .. "if not t[j] then t[j] = 0 end t[j] = y + t[j]\nlocal n = t[k] t[k] = n ~= nil and n + 1 or 1\n"
    .. "end\nreturn {t}\nend):collect()",
}

return grammar
