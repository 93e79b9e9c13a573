--- The input formats of a program that embeds sparkl.
local base = require("sparkl.base")
local check = require("sparkl.check")
local core = require("sparkl.core")

---@class sparkl.Context
local Context = base.Context

--- An RDD from an input format that the host program has added with `sparkl_add_format`.
---
--- `argument` is any value that the format understands, such as a path. The `sparkl` command adds no formats.
---
---     (pcall(sc.input, sc, "pcap", "traffic.pcap")) --> false
---@param format string
---@param argument? any
---@param minPartitions? integer
---@return sparkl.RDD
function Context:input(format, argument, minPartitions)
  local givesPairs, names = core.hostFormats(self), {}
  for name in pairs(givesPairs) do names[#names + 1] = name end
  if #names == 0 then check.fail("the host program has added no input formats") end
  table.sort(names)
  local params = {
    format = check.oneOf(format, "the format", names),
    argument = argument,
    minPartitions = check.optional(check.partitions, minPartitions),
  }
  return base.derive(self, { kind = "input", params = params, pairs = givesPairs[format] })
end
