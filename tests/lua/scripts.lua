--- Runs scripts in processes of their own, for tests of what one run leaves to the next.
local t = require("harness")

local scripts = {}

local program = t.program:find("^/") and t.program or t.shell("pwd"):match("[^\n]+") .. "/" .. t.program

local Folder = {}
Folder.__index = Folder

--- An empty working folder, with these files in it.
function scripts.folder(files)
  local folder = setmetatable({ path = t.path("work") }, Folder)
  assert(os.execute("mkdir -p " .. t.quote(folder.path .. "/scratch")))
  for name, content in pairs(files or {}) do folder:write(name, content) end
  return folder
end

function Folder:write(name, content) assert(assert(io.open(self.path .. "/" .. name, "wb")):write(content)):close() end

function Folder:read(name)
  local file <close> = io.open(self.path .. "/" .. name, "rb")
  return file and file:read("a") or ""
end

--- Runs a shell command there, in which `$sparkl` is the interpreter. Returns its output, messages and status.
function Folder:shell(command)
  local prelude = ("cd %s; sparkl=%s; export TMPDIR=$PWD/scratch; "):format(t.quote(self.path), t.quote(program))
  local output, status = t.shell(prelude .. "{ " .. command .. "\n} 2>.messages")
  return output, self:read(".messages"), status
end

--- Runs job.lua on two workers, which must succeed. `before` goes before the command, such as "NAME=value".
function Folder:run(flags, before)
  local output, messages, status =
    self:shell(("%s $sparkl --master 'local[2]' %s job.lua"):format(before or "", flags or ""))
  assert(status == 0, messages)
  return output, messages
end

--- How many paths below the folder match a pattern of `find`.
function Folder:count(pattern) return tonumber((self:shell("find . -path " .. t.quote(pattern) .. " | wc -l"))) end

--- The lines that tasks have logged since the last call, sorted. Scripts start with `scripts.log` to do that.
function Folder:logged()
  local lines = {}
  for line in self:read("log"):gmatch("[^\n]+") do lines[#lines + 1] = line end
  self:write("log", "")
  table.sort(lines)
  return lines
end

scripts.log = [[
local function log(x) assert(io.open("log", "a")):write(x .. "\n"):close() return x end
]]

return scripts
