-- Rewrites a log as tab-separated rows, with addresses masked and dates in ISO form.
local MONTHS = {
  Jan = 1, Feb = 2, Mar = 3, Apr = 4, May = 5, Jun = 6, Jul = 7, Aug = 8, Sep = 9, Oct = 10, Nov = 11, Dec = 12,
}
local CLASSES = { [2] = "ok", [3] = "redirect", [4] = "client error", [5] = "server error" }

local function isoDate(time)
  local day, month, year, clock = time:match("(%d+)/(%a+)/(%d+):([%d:]+)")
  return string.format("%04d-%02d-%02dT%sZ", tonumber(year), MONTHS[month], tonumber(day), clock)
end

local function rewrite(line)
  local host, time, request, status, size = line:match('^(%S+) .- %[(.-)%] (%b"") (%d+) (%d+)')
  local masked = host:gsub("%d+$", "x")
  local page = request:match(" (%S+)"):gsub("%.html$", ""):upper()
  local kibibytes = ("%.1f"):format(tonumber(size) / 1024)
  return table.concat({ masked, isoDate(time), page, CLASSES[tonumber(status) // 100], kibibytes }, "\t")
end

sc:textFile(arg[1] .. "/access.log"):map(rewrite):saveAsTextFile(arg[2] .. "/redacted")
local written = sc:textFile(arg[2] .. "/redacted")
print(written:first())
print(written:map(string.len):sum())
