local t = require("harness")

t.test("split keeps empty fields, and takes its separator literally", function()
  t.equal(sparkl.split("", ","), { "" })
  t.equal(sparkl.split(",a,,b,", ","), { "", "a", "", "b", "" })
  t.equal(sparkl.split("a.b", "."), { "a", "b" })
  t.equal(sparkl.split("a:::b::", "::"), { "a", ":b", "" })
  t.equal(sparkl.split("a\0b", "\0"), { "a", "b" })
  t.raises(function() sparkl.split("a", "") end, "split", "the separator is empty")
end)

t.test("trim takes only ASCII white space", function()
  t.equal(sparkl.trim(" \t\r\n\v\fa b \n"), "a b")
  t.equal(sparkl.trim("  "), "")
  t.equal(sparkl.trim("\0a\xa0"), "\0a\xa0")
end)

t.test("sort is in place, stable, and in the order of records", function()
  local list = { { 1, 2 }, "a", 2.5, { 1 }, true, 2, "B", false, { x = 1 } }
  assert(rawequal(sparkl.sort(list), list))
  t.equal(list, { false, true, 2, 2.5, "B", "a", { 1 }, { 1, 2 }, { x = 1 } })
  t.equal(sparkl.sort({ 1.0, 1, 0 / 0, 0, 1.0 }), { 0, 1.0, 1, 1.0, 0 / 0 })
  local numbers = {}
  for i = 1, 1000 do numbers[i] = i end
  sparkl.sort(numbers, function(n) return n % 10 end)
  for i, n in ipairs(numbers) do t.equal(n, (i - 1) % 100 * 10 + (i <= 100 and 10 or (i - 1) // 100)) end
end)

t.test("sort refuses a comparison, and a second key that it would lose", function()
  for _, jit in ipairs({ "off", "always" }) do
    t.withContext({ jit = jit }, function(context)
      local function sorted(key)
        return context:parallelize({ { "b1", "a2" } }):map(function(list) return sparkl.sort(list, key) end):first()
      end
      t.raises(function() sorted(function(a, b) return a == b end) end, "not a comparison")
      t.raises(function() sorted(function(s) return s, #s end) end, "second result")
      t.raises(function() sorted(function(s) return s:match("(.)(.)") end) end, "second result")
      t.equal(sorted(function(s) return s:gsub("%d", "") end), { "a2", "b1" })
      t.equal(sorted(function(s) return assert(s, "absent") end), { "a2", "b1" })
    end)
  end
end)

t.test("a sort that fails leaves the list alone", function()
  local list = { { n = 2 }, { n = 1 }, {} }
  t.raises(function() sparkl.sort(list, function(item) return item.n end) end, "returned nil for item 3")
  t.raises(function() sparkl.sort(list, function() return { print } end) end, "key[1]", "function")
  t.equal(list, { { n = 2 }, { n = 1 }, {} })
end)

t.test("parseTime reads ISO 8601 and access logs", function()
  for text, seconds in pairs({
    ["2026-03-16"] = 1773619200,
    ["2026-03-16T23:47"] = 1773704820,
    ["2026-03-16 23:47:30"] = 1773704850,
    [" 2026-03-16t23:47:30z\n"] = 1773704850,
    ["20260316T234730Z"] = 1773704850,
    ["2026-03-17T05:17:30+05:30"] = 1773704850,
    ["2026-03-16 15:47:30 -08"] = 1773704850,
    ["2026-03-16 23:47:30 UTC"] = 1773704850,
    ["2026-03-16T23:47:30,25Z"] = 1773704850.25,
    ["2026-03-15T24:00:00"] = 1773619200,
    ["2016-12-31T23:59:60Z"] = 1483228800,
    ["1969-12-31T23:59:59.5"] = -0.5,
    ["16/Mar/2026:23:47:30 +0000"] = 1773704850,
    ["[16/Mar/2026:16:47:30 -0700]"] = 1773704850,
  }) do
    t.equal(sparkl.parseTime(text), seconds, text)
  end
end)

t.test("parseTime gives nil for what is no time", function()
  for _, text in ipairs({
    "", "[]", "2026", "2026-0316", "2026-02-29", "1900-02-29", "2026-13-01", "2026-04-31", "2026-03-00",
    "2026-03-16T", "2026-03-16T24:00:01", "2026-03-16T12:60", "2026-03-16T12:00:00.", "2026-03-16T12:00+1",
    "2026-03-16T12:00 PST", "2026-03-16 x", "16/Mxr/2026:23:47:30", "03/16/2026",
  }) do
    t.equal(sparkl.parseTime(text), nil, text)
  end
  t.equal(sparkl.parseTime("2026 366", "%Y %j"), nil)
  t.equal(sparkl.parseTime("13:00 PM", "%I:%M %p"), nil)
  t.equal(sparkl.parseTime("2026-03-16 and more", "%F"), nil)
end)

t.test("formatTime agrees with os.date, and parseTime reads it back", function()
  local formats = { "%F %T", "%a, %d %b %Y %H:%M:%S %z", "%A %B %e %Y %I:%M:%S %p %%", "%Y%j%H%M%S" }
  for _ = 1, 5000 do
    local seconds = math.random(-30000000000, 253402300799)
    for _, format in ipairs(formats) do
      local text = sparkl.formatTime(seconds, format)
      t.equal(text, os.date("!" .. format, seconds))
      t.equal(sparkl.parseTime(text, format), seconds, text)
    end
    t.equal(sparkl.formatTime(seconds, "%G-%V-%u %w %D %R"), os.date("!%G-%V-%u %w %D %R", seconds))
    t.equal(sparkl.parseTime(sparkl.formatTime(seconds)), seconds)
  end
end)

t.test("a format in another style, or with month and minute mixed up, is an error", function()
  for _, format in ipairs({ "yyyy-MM-dd", "YYYYMMDD", "2006-01-02", "%Y-MM-dd", "%F HH:mm", "Y-m-d" }) do
    t.raises(function() sparkl.parseTime("2026-03-16", format) end, "strftime", "%Y-%m-%d")
    t.raises(function() sparkl.formatTime(0, format) end, "strftime", "%Y-%m-%d")
  end
  t.raises(function() sparkl.parseTime("2026-03-16", "%Y-%M-%d") end, "no month")
  t.raises(function() sparkl.parseTime("2026-03-16 10:05", "%F %H:%m") end, "'%m' reads a field a second time")
  t.equal(sparkl.formatTime(0, "summary %dd %Hh%Mm, address %m/%m"), "summary 01d 00h00m, address 01/01")
  t.withContext({ jit = "always" }, function(compiling)
    local days = compiling:parallelize({ "2026-03-16" })
    local times = days:filterMap(function(s) return sparkl.parseTime(s, "yyyy-MM-dd") end)
    t.raises(function() times:count() end, "strftime")
  end)
end)

t.test("a leap day without a year is an error, not nil", function()
  t.raises(function() sparkl.parseTime("Feb 29 10:00:00", "%b %d %T") end, "needs a year")
  t.equal(sparkl.parseTime("1972 Feb 29", "%Y %b %d"), 68169600)
  t.equal(sparkl.parseTime("1971-02-29", "%F"), nil)
end)

t.test("formatTime at the edges", function()
  t.equal(sparkl.formatTime(-62167219200), "0000-01-01T00:00:00Z")
  t.equal(sparkl.formatTime(-0.7, "%T.%f %s %Z"), "23:59:59.300000 -1 UTC")
  t.equal(sparkl.formatTime(0.9999999, "%S.%f"), "00.999999")
  t.equal(sparkl.formatTime(0, ""), "")
  t.raises(function() sparkl.formatTime(1773704850000) end, "milliseconds")
  t.raises(function() sparkl.formatTime(0 / 0) end, "years 0 to 9999")
  t.raises(function() sparkl.formatTime(0, "%Y %Q") end, "unknown directive '%Q'")
  t.raises(function() sparkl.parseTime("x", "%Y%") end, "unknown directive '%'")
end)

t.test("the helpers work in tasks", function()
  local days = sc:parallelize({ "b ; 2026-03-16T23:00-02:00;a" }):map(function(line)
    local fields = sparkl.sort(sparkl.split(line, ";"))
    return { sparkl.formatTime(sparkl.parseTime(fields[1]) or 0, "%F"), sparkl.trim(fields[3]) }
  end)
  t.equal(days:collect(), { { "2026-03-17", "b" } })
end)

t.finish()
