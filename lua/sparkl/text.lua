--- Text on its way to a terminal: made safe, measured in columns, cut and padded.
local text = {}

local NAMED_ESCAPES = { ["\n"] = "\\n", ["\r"] = "\\r", ["\t"] = "\\t" }

---@param byte string
---@return string
local function escapeByte(byte) return NAMED_ESCAPES[byte] or ("\\x%02X"):format(byte:byte()) end

--- C1 controls, line separators, and the marks that reorder the text around them.
---@param code integer
---@return boolean
local function isControl(code)
  return code < 0xA0 or code >= 0x2028 and code <= 0x202E or code >= 0x2066 and code <= 0x2069
end

---@param bytes string a byte above 127, and the continuation bytes after it
---@return string
local function escapeSequence(bytes)
  if not utf8.len(bytes, 1, 1) then return (bytes:gsub(".", escapeByte)) end
  local code = utf8.codepoint(bytes)
  local character = utf8.char(code)
  local strays = bytes:sub(#character + 1):gsub(".", escapeByte)
  return (isControl(code) and ("\\u{%X}"):format(code) or character) .. strays
end

--- Writes control characters and malformed UTF-8 as Lua escapes.
---@param raw string
---@return string
function text.printable(raw)
  return (raw:gsub("[\0-\31\127]", escapeByte):gsub("[\128-\255][\128-\191]*", escapeSequence))
end

--- Like `printable`, but keeps newlines and tabs.
---@param raw string
---@return string
function text.printableLines(raw) return (raw:gsub("[^\n\t]+", text.printable)) end

---@param ranges string
---@return fun(code: integer): boolean
local function rangeSet(ranges)
  local firsts, lasts = {}, {}
  for first, last in ranges:gmatch("(%x+)%-?(%x*)") do
    firsts[#firsts + 1] = tonumber(first, 16)
    lasts[#firsts] = tonumber(last, 16) or firsts[#firsts]
  end
  return function(code)
    local low, high = 1, #firsts
    while low <= high do
      local middle = (low + high) // 2
      if code < firsts[middle] then
        high = middle - 1
      elseif code > lasts[middle] then
        low = middle + 1
      else
        return true
      end
    end
    return false
  end
end

local isWide, isZeroWidth

---@param code integer
---@return integer
local function columnsOf(code)
  if code < 0x300 then return 1 end
  if not isWide then
    local widths = require("sparkl.text_widths")
    isWide, isZeroWidth = rangeSet(widths.wide), rangeSet(widths.zero)
  end
  return isZeroWidth(code) and 0 or isWide(code) and 2 or 1
end

---@param printable string
---@return integer columns
function text.width(printable)
  if not printable:find("[\128-\255]") then return #printable end
  local columns = 0
  for _, code in utf8.codes(printable) do columns = columns + columnsOf(code) end
  return columns
end

--- Ends the text with an ellipsis if it is wider than `limit` columns.
---@param printable string
---@param limit integer
---@return string
function text.cut(printable, limit)
  local columns, fitting = 0, 0
  for position, code in utf8.codes(printable) do
    if columns < limit then fitting = position - 1 end
    columns = columns + columnsOf(code)
    if columns > limit then return printable:sub(1, fitting) .. "…" end
  end
  return printable
end

---@param printable string
---@param columns integer
---@param alignRight boolean?
---@return string
function text.pad(printable, columns, alignRight)
  local spaces = (" "):rep(columns - text.width(printable))
  return alignRight and spaces .. printable or printable .. spaces
end

--- Breaks long lines between words, and keeps their indentation.
---@param lines string printable
---@param width integer
---@return string
function text.wrap(lines, width)
  return (lines:gsub("( *)([^\n]*)", function(indent, line)
    local used = #indent
    return indent .. line:gsub("( *)([^ ]+)", function(gap, word)
      local breaks = used > #indent and used + #gap + text.width(word) > width
      used = (breaks and #indent or used + #gap) + text.width(word)
      return breaks and "\n" .. indent .. word
    end)
  end))
end

---@param words string[]
---@param rowCount integer
---@return integer[] widths of the columns, each with a gap
---@return integer total
local function columnWidths(words, rowCount)
  local widths, total = {}, 0
  for i, word in ipairs(words) do
    local column = (i - 1) // rowCount + 1
    widths[column] = math.max(widths[column] or 0, text.width(word) + 2)
  end
  for _, width in ipairs(widths) do total = total + width end
  return widths, total
end

--- Lays words out in as many columns as fit, to be read downwards.
---@param words string[] printable
---@param width integer
---@return string
function text.grid(words, width)
  local rowCount = 1
  while rowCount < #words and select(2, columnWidths(words, rowCount)) > width do rowCount = rowCount + 1 end
  local rows, widths = {}, columnWidths(words, rowCount)
  for i, word in ipairs(words) do
    local row, column = (i - 1) % rowCount + 1, (i - 1) // rowCount + 1
    rows[row] = (rows[row] or "") .. (i + rowCount > #words and word or text.pad(word, widths[column]))
  end
  return table.concat(rows, "\n")
end

---@param amount number
---@param base number
---@param units string[]
---@return string
local function scaled(amount, base, units)
  local unit = 1
  while amount >= 999.5 and units[unit + 1] do amount, unit = amount / base, unit + 1 end
  return ((unit > 1 and amount < 99.95) and "%.1f%s" or "%.0f%s"):format(amount, units[unit])
end

---@param count number
---@return string # such as "12.3M"
function text.count(count) return scaled(count, 1000, { "", "k", "M", "G", "T" }) end

---@param bytes number
---@return string # such as "1.5 MiB"
function text.bytes(bytes) return scaled(bytes, 1024, { " B", " KiB", " MiB", " GiB", " TiB" }) end

---@param seconds number
---@return string # such as "35 ms", "2.4 s" or "3 min 20 s"
function text.duration(seconds)
  if seconds < 0.00995 then return ("%.1f ms"):format(seconds * 1000) end
  if seconds < 0.9995 then return ("%.0f ms"):format(seconds * 1000) end
  if seconds < 59.95 then return ("%.1f s"):format(seconds) end
  local whole = math.floor(seconds + 0.5)
  if whole < 3600 then return ("%d min %d s"):format(whole // 60, whole % 60) end
  return ("%d h %d min"):format(whole // 3600, whole % 3600 // 60)
end

return text
