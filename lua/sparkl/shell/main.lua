--- What the `sparkl` command does once its context is open. Whatever a plain script does not need is in
--- another module, loaded when used, because this one is on the path of every start.

--- What bindings/shell/main.c lends to the shell's Lua.
---@class sparkl.shell.Host
---@field version string
---@field listeners sparkl.shell.Listeners
---@field signal fun(): string? the pending signal: "INT", "TERM", "HUP" or "PIPE"
---@field resume fun() forgets a pending Ctrl-C
---@field clock fun(): number seconds, from any origin
---@field columns fun(file: file*): integer? the width of a terminal; nil for any other file
---@field glob fun(pattern: string): string[] folders end with "/"
---@field editor fun(historyPath: string?, complete: fun(line: string): string?, string?): sparkl.shell.Editor

---@class sparkl.shell.Listeners
---@field message fun(text: string)
---@field job? fun(job: sparkl.JobReport, ended: boolean)
---@field exit fun(status: integer, failure: string?): integer runs last, also for os.exit, and may change the status

---@class sparkl.shell.Editor
---@field read fun(self, prompt: string): string?
---@field remember fun(self, text: string)

---@class sparkl.shell.Command
---@field arg table<integer, string>
---@field script string?
---@field chunks string[] the code after each -e
---@field optionNames table<string, true>
---@field unknownOption string?
---@field report string?
---@field interactive boolean
---@field quiet boolean
---@field help boolean
---@field version boolean

local SUCCESS, FAILURE, BAD_USAGE = 0, 1, 2

local sc = rawget(_G, "sc") ---@type sparkl.Context

---@param message string
local function tell(message)
  io.stdout:flush()
  io.stderr:write("sparkl: ", require("sparkl.text").printableLines(message), "\n")
end

---@param problem any
---@return string
local function describe(problem) return require("sparkl.shell.traceback")(problem) end

--- Runs what `load` gave, and tells the user if it fails.
---@param host sparkl.shell.Host
---@param arguments table<integer, string>
---@param chunk function?
---@param problem string?
---@return integer status
---@return string? failure
local function run(host, arguments, chunk, problem)
  local succeeded, result = false, problem and require("sparkl.shell.hints")(problem)
  if chunk then succeeded, result = xpcall(chunk, describe, table.unpack(arguments)) end
  if succeeded then return SUCCESS end
  local message = host.signal() and "interrupted" or tostring(result)
  if host.signal() ~= "PIPE" then tell(message) end
  return FAILURE, message
end

---@param host sparkl.shell.Host
---@param command sparkl.shell.Command
---@return integer status
---@return string? failure
local function runScripts(host, command)
  for _, code in ipairs(command.chunks) do
    local status, failure = run(host, command.arg, load(code, "=(command line)", "t"))
    if failure then return status, failure end
  end
  local script = command.script
  if not script then return SUCCESS end
  if script == "-" then return run(host, command.arg, loadfile(nil, "t")) end
  local folder = script:match("^(.*)/") or "."
  package.path = ("%s/?.lua;%s/?/init.lua;%s"):format(folder, folder, package.path)
  return run(host, command.arg, loadfile(script, "t"))
end

---@param host sparkl.shell.Host
---@param command sparkl.shell.Command
---@return integer status
local function runCheckpoints(host, command)
  local status
  local function checkpoints(...) status = require("sparkl.checkpoints_command")(sc, { ... }) end
  return run(host, command.arg, checkpoints) == SUCCESS and status or FAILURE
end

---@param host sparkl.shell.Host
---@param command sparkl.shell.Command
---@param report sparkl.shell.Recorder?
local function listen(host, command, report)
  local showsProgress = not command.quiet and host.columns(io.stderr) and os.getenv("TERM") ~= "dumb"
  local bars ---@type sparkl.shell.Progress?
  function host.listeners.message(message)
    if report then report:addMessage(message) end
    if bars then bars:erase() end
    if not command.quiet then tell(message) end
  end
  if not showsProgress and not report then return end
  function host.listeners.job(job, ended)
    if report and ended then report:addJob(job) end
    if not showsProgress then return end
    bars = bars or require("sparkl.shell.progress").new(host)
    if ended then bars:erase() else bars:draw(job) end
  end
end

---@param host sparkl.shell.Host
---@param command sparkl.shell.Command
---@return integer status
---@return string? failure
local function runSession(host, command)
  if command.script == "checkpoints" then return runCheckpoints(host, command) end
  local status, failure = runScripts(host, command)
  if not command.interactive and (command.script or command.chunks[1]) then return status, failure end
  host.resume()
  return require("sparkl.shell.repl")(host) and SUCCESS or FAILURE
end

---@param host sparkl.shell.Host
---@param command sparkl.shell.Command
---@return integer status
return function(host, command)
  if command.unknownOption then
    tell(require("sparkl.shell.usage").unknownOption(command.unknownOption, command.optionNames))
    return BAD_USAGE
  elseif command.help or command.version then
    print(command.help and require("sparkl.shell.usage").text or "sparkl " .. host.version)
    return SUCCESS
  end

  local report, problem
  if command.report then report, problem = require("sparkl.shell.report.recorder").open(host, command, sc) end
  if problem then
    tell(problem)
    return BAD_USAGE
  end
  function host.listeners.exit(status, failure)
    problem = report and report:save(failure or status ~= SUCCESS and "exit status " .. status or nil)
    if problem then tell(problem) end
    return problem and status == SUCCESS and FAILURE or status
  end

  rawset(_G, "arg", command.arg)
  require("sparkl.show").columns = function() return host.columns(io.stdout) end
  listen(host, command, report)
  return host.listeners.exit(runSession(host, command))
end
