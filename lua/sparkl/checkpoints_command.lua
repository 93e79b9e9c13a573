--- `sparkl checkpoints list|verify|remove [name or path]`.
local core = require("sparkl.core")
local shelves = require("sparkl.shelves")

local SUCCESS, FAILURE, USAGE = 0, 1, 2

---@class sparkl.Target
---@field label string
---@field path string

---@param text string
---@return string
local function printable(text) return (text:gsub("%c", "?")) end

---@param status integer
---@param format string
---@param ... any
---@return integer
local function complain(status, format, ...)
  io.stderr:write("sparkl: ", printable(format:format(...)), "\n")
  return status
end

---@param directory string
---@return sparkl.Target[]
local function targetsIn(directory)
  local names, targets = core.shelves(directory), {}
  table.sort(names)
  for i, name in ipairs(names) do targets[i] = { label = name, path = directory .. "/" .. name } end
  return targets
end

--- What an argument names: one checkpoint, or a directory of them. None names the checkpoint directory.
---@param sc sparkl.Context
---@param nameOrPath? string
---@return sparkl.Target[]
local function findTargets(sc, nameOrPath)
  if not nameOrPath then return targetsIn(shelves.directory(sc)) end
  local path = shelves.find(sc, nameOrPath)
  local inside = targetsIn(path)
  return #inside > 0 and not core.shelfState(path) and inside or { { label = nameOrPath, path = path } }
end

---@param sc sparkl.Context
---@param target sparkl.Target
---@return sparkl.RDD[]?
---@return string? fault
local function open(sc, target)
  local readers, fault = shelves.open(sc, target.path)
  return readers, fault and shelves.explainFault(sc, target.label, fault)
end

---@param readers sparkl.RDD[]
---@return string[]
local function describe(readers)
  local records, partitions, bytes = 0, 0, 0
  for _, reader in ipairs(readers) do
    local info = core.storedInfo(reader)
    records, partitions, bytes = records + info.records, partitions + info.partitions, bytes + info.bytes
  end
  local origin = core.storedInfo(readers[1]).origin or {}
  local written = origin.written and os.date("%Y-%m-%d %H:%M", origin.written) or ""
  return { records, partitions, bytes, written, origin.loop and "round " .. origin.loop.round or origin.site or "" }
end

---@param rows any[][]
local function printTable(rows)
  local widths = {}
  for _, row in ipairs(rows) do
    for i, cell in ipairs(row) do widths[i] = math.max(widths[i] or 0, #tostring(cell)) end
  end
  for _, row in ipairs(rows) do
    for i, cell in ipairs(row) do row[i] = cell .. (" "):rep(widths[i] - #tostring(cell)) end
    print((printable(table.concat(row, "  ")):gsub(" +$", "")))
  end
end

local commands = {}

---@param sc sparkl.Context
---@param targets sparkl.Target[]
---@return integer
function commands.list(sc, targets)
  local rows, status = { { "name", "records", "partitions", "bytes", "written", "from" } }, SUCCESS
  for _, target in ipairs(targets) do
    local readers, fault = open(sc, target)
    if readers then
      rows[#rows + 1] = { target.label, table.unpack(describe(readers)) }
    elseif core.shelfState(target.path) == "unfinished" then
      rows[#rows + 1] = { target.label, "", "", "", "unfinished" }
    else
      status = complain(FAILURE, "%s", fault)
    end
  end
  if #rows > 1 then printTable(rows) end
  return status
end

---@param sc sparkl.Context
---@param targets sparkl.Target[]
---@return integer
function commands.verify(sc, targets)
  local status = SUCCESS
  for _, target in ipairs(targets) do
    local readers, fault = open(sc, target)
    for _, reader in ipairs(readers or {}) do
      -- Unlike a plain count, this checks the encoding of each record too.
      local decoded, problem = pcall(function() return reader:countApproxDistinct() end)
      fault = fault or core.storedFault(reader) or not decoded and tostring(problem) or nil
    end
    if fault then status = complain(FAILURE, "%s", fault) else print(printable(target.label) .. ": ok") end
  end
  return status
end

---@param sc sparkl.Context
---@param nameOrPath string
---@return integer
local function remove(sc, nameOrPath)
  local path = shelves.find(sc, nameOrPath)
  local parent = path:match("^(.+)/generation%-%x+$")
  local fault, inUse = core.removeShelf(parent and core.shelfState(parent) and parent or path)
  if fault then return complain(FAILURE, "%s", shelves.explainFault(sc, nameOrPath, fault)) end
  print(printable(nameOrPath) .. (inUse and ": removed, but for files that a running job is using" or ": removed"))
  return SUCCESS
end

---@param sc sparkl.Context
---@param args string[]
---@return integer status
return function(sc, args)
  local verb, nameOrPath = args[1], args[2]
  if #args > 2 or not (commands[verb] or verb == "remove" and nameOrPath) then
    return complain(USAGE, "usage: sparkl checkpoints list|verify [name or path], or remove <name or path>")
  end
  if verb == "remove" then return remove(sc, nameOrPath) end
  local targets = findTargets(sc, nameOrPath)
  if #targets == 0 then return complain(SUCCESS, "there are no checkpoints in %s", shelves.directory(sc)) end
  return commands[verb](sc, targets)
end
