--- Reads a job's command line. `--help`, or a mistake, prints the usage and ends the job.
---
--- An option's default gives its type: false for a flag, a positive integer or float, or a string.
---@param usage string
---@param defaults table<string, boolean|number|string>
---@param least integer the fewest other arguments
---@param most? integer
---@return string[] others
---@return table<string, any> options
return function(usage, defaults, least, most)
  local function refuse(problem)
    io.stderr:write(problem, "\n\n", usage)
    os.exit(2)
  end

  local function convert(name, text)
    local kind = math.type(defaults[name])
    if not text then refuse("--" .. name .. " needs a value") end
    if not kind then return text end
    local number = tonumber(text)
    if number and kind == "integer" then number = math.tointeger(number) end
    if number and number > 0 then return number end
    refuse(("--%s must be a positive %s, not '%s'"):format(name, kind == "float" and "number" or kind, text))
  end

  local others, options, i = {}, setmetatable({}, { __index = defaults }), 1
  while arg[i] do
    local name = arg[i]:match("^%-%-(.+)")
    if not name then
      others[#others + 1] = arg[i]
    elseif name == "help" then
      io.write(usage)
      os.exit(0)
    elseif defaults[name] == nil then
      refuse("unknown option " .. arg[i])
    elseif defaults[name] == false then
      options[name] = true
    else
      i = i + 1
      options[name] = convert(name, arg[i])
    end
    i = i + 1
  end
  if #others < least then refuse("too few arguments") end
  if #others > (most or #others) then refuse("too many arguments") end
  return others, options
end
