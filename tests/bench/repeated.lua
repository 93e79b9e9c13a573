-- repeated.lua JOB DATA SCRATCH RUNS: runs a race job several times in one context, as Race.java does. Only the last
-- run prints its answer.
local job, data, scratch, runs = arg[1], arg[2], arg[3], tonumber(arg[4])
package.path = job:gsub("[^/]*$", "?.lua;", 1) .. package.path

local function now()
  local date <close> = assert(io.popen("date +%s.%N"))
  return date:read("n")
end

local realPrint = print
for run = 1, runs do
  _G.arg = { data, run == runs and scratch or ("%s/warm%d"):format(scratch, run) }
  _G.print = run == runs and realPrint or function() end
  collectgarbage()
  local start = now()
  dofile(job)
  io.stderr:write("race-seconds ", now() - start, "\n")
end
