--- The line formats that several jobs read.
local parse = {}

--- The words of a text, with ASCII letters in lower case. Other alphabets count as letters.
---@param text string
---@return fun(): string?
function parse.words(text)
  if text:find("[\194\226]") then -- UTF-8 punctuation: curly quotes, dashes, no-break spaces
    text = text:gsub("’", "'"):gsub("\226[\128\129][\128-\191]", " "):gsub("\194[\160-\191]", " ")
  end
  return text:lower():gmatch("[%w\128-\255][%w\128-\255']*%f[^%w\128-\255]")
end

--- A line in the common or combined log format of Apache and nginx; nil for any other line.
---@param line string
---@return { host: string, time: integer, path: string, status: integer, bytes: integer }?
function parse.request(line)
  local host, stamp, request, status, bytes = line:match('^(%S+) %S+ %S+ %[(.-)%] "(.-)" (%d%d%d) (%S+)')
  local time = host and sparkl.parseTime(stamp)
  if not time then return nil end
  local path = request:match("^%S+ ([^%s?]+)") or "-"
  return { host = host, time = time, path = path, status = tonumber(status), bytes = tonumber(bytes) or 0 }
end

--- Whether a line is neither blank nor a # comment.
---@param line string
---@return boolean
function parse.isData(line) return line:find("^%s*[^%s#]") ~= nil end

--- The first two names on a line, between spaces or commas.
---@param line string
---@return string from
---@return string to
function parse.edge(line)
  local from, to = line:match("^%s*([^%s,]+)[%s,]+([^%s,]+)")
  if not from then error("expected two names") end
  return from, to
end

--- The numbers on a line, between spaces or commas.
---@param line string
---@return number[]
function parse.numbers(line)
  local numbers = {}
  for field in line:gmatch("[^%s,]+") do
    numbers[#numbers + 1] = (tonumber(field) or error("'" .. field .. "' is not a number")) + 0.0
  end
  return numbers
end

return parse
