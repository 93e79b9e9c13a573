--- What the interpreter says about its command line.
local usage = {}

usage.text = [[
Usage: sparkl [options] job.lua [args...]   run a job; - reads it from standard input
       sparkl [options] -e code [args...]   run a line of Lua
       sparkl [options]                     start the REPL
       sparkl [options] -i job.lua          run a job, then start the REPL
       sparkl checkpoints list|verify|remove [name or path]

Scripts are Lua 5.4, with the globals sc, sparkl and arg:
  sparkl -e 'sc:textFile(arg[1]):filter(function(line) return line:find("ERROR") end):show()' app.log

Options:
  --master local[N]     use N workers (default: the cores this process may use)
  --master URL          run on a Spark cluster: spark://host:port, yarn or k8s://host:port
  --memory SIZE         spill to disk beyond this, such as 512m (default: 60% of memory)
  --scratch DIR         where to spill (default: $TMPDIR or /tmp)
  --checkpoint-dir DIR  where named checkpoints are kept (default: .sparkl/checkpoints)
  --fresh               recompute named checkpoints instead of reusing them
  --seed N              seed math.random and sampling (default: 0)
  --max-failures N      attempts at a task before its job fails (default: 1)
  --jit MODE            compile Lua to native code: auto (default), always or off
  --conf KEY=VALUE      set sparkl.default.parallelism or sparkl.buffer.size
  --report FILE         write an HTML page that shows where the time went
  -q, --quiet           print no progress bars and no notes
  -h, --help            print this text
  -v, --version         print the version

Exit status: 0 for success, 1 for a failed job, 2 for bad usage, 130 after Ctrl-C.
In the REPL, help() lists the API. See also: man sparkl]]

---@param word string
---@param names table<string, true>
---@return string
function usage.unknownOption(word, names)
  local name = word:match("^[^=]*")
  local nearest = #name > 3 and require("sparkl.suggest").nearest(name, names)
  return ("unknown option %s; %s"):format(name, nearest and "did you mean " .. nearest .. "?" or "see sparkl --help")
end

return usage
