--- An RDD's lineage and stages as text. The walks are loops, because lineage may be very deep.
local core = require("sparkl.core")

local plans = {}

--- Past this, deeper lineage is not indented further, so that the text grows no faster than the lineage.
local INDENT_LIMIT = 120

---@param rdd sparkl.RDD
---@return string
local function label(rdd)
  local info = core.info(rdd)
  local level = info.level ~= "NONE" and (", cached (%s)"):format(info.level) or ""
  local checkpoint = info.checkpointed and ", checkpointed" or ""
  return ("%s [%d] at %s%s%s"):format(info.name, info.id, info.site, level, checkpoint)
end

---@param rdd sparkl.RDD
---@return string
function plans.lineage(rdd)
  local lines, seen = {}, {}
  local pending = { { rdd = rdd, indent = "", startsStage = true } }
  while #pending > 0 do
    local item = table.remove(pending)
    local indent, lead = item.indent, " |  "
    if item.startsStage then
      local branch = #lines > 0 and " +-" or ""
      lead = ("%s(%d) "):format(branch, core.partitionCount(item.rdd))
      if #indent < INDENT_LIMIT then indent = indent .. (" "):rep(#branch) end
    end
    lines[#lines + 1] = item.indent .. lead .. label(item.rdd) .. (seen[item.rdd] and ", as above" or "")
    local parents = seen[item.rdd] and {} or item.rdd:dependencies()
    seen[item.rdd] = true
    for i = #parents, 1, -1 do
      pending[#pending + 1] = { rdd = parents[i].rdd, indent = indent, startsStage = parents[i].kind == "Shuffle" }
    end
  end
  return table.concat(lines, "\n")
end

--- Calls `visit` for `first` and each of its ancestors that is not yet in `seen`, parents first.
---@generic T
---@param first T
---@param parentsOf fun(node: T): T[]
---@param seen table<T, boolean>
---@param visit fun(node: T)
local function walk(first, parentsOf, seen, visit)
  seen[first] = true
  local path = { { node = first, parents = parentsOf(first), done = 0 } }
  while #path > 0 do
    local top = path[#path]
    top.done = top.done + 1
    local parent = top.parents[top.done]
    if not parent then
      visit(table.remove(path).node)
    elseif not seen[parent] then
      seen[parent] = true
      path[#path + 1] = { node = parent, parents = parentsOf(parent), done = 0 }
    end
  end
end

--- The stage that ends at `last`: its lines, and the RDDs that end the stages before it. An RDD that several
--- stages compute is described in one of them.
---@param last sparkl.RDD
---@param described table<sparkl.RDD, boolean>
---@return {lines: string[], before: sparkl.RDD[]}
local function describeStage(last, described)
  local stage = { lines = {}, before = {} }
  local function narrowParents(rdd)
    local parents = {}
    for _, dependency in ipairs(core.dependencies(rdd)) do
      local wide = dependency.kind == "Shuffle" or dependency.kind == "Summary"
      table.insert(wide and stage.before or parents, dependency.rdd)
    end
    return parents
  end
  walk(last, narrowParents, described, function(rdd)
    local verdicts = table.concat(core.explain(rdd), "; ")
    table.insert(stage.lines, "  " .. label(rdd) .. (verdicts ~= "" and ": " .. verdicts or ""))
  end)
  return stage
end

---@param rdd sparkl.RDD
---@return string
function plans.stages(rdd)
  local lines, stages, described, count = {}, {}, {}, 0
  local function stagesBefore(last)
    stages[last] = describeStage(last, described)
    return stages[last].before
  end
  walk(rdd, stagesBefore, {}, function(last)
    local stage, numbers = stages[last], {}
    count = count + 1
    stage.number = count
    for i, before in ipairs(stage.before) do numbers[i] = stages[before].number end
    local partitions = core.partitionCount(last)
    lines[#lines + 1] = ("Stage %d: %s, %d partition%s%s"):format(
      count,
      last == rdd and "Result" or "ShuffleMap",
      partitions,
      partitions == 1 and "" or "s",
      #numbers > 0 and ", after " .. table.concat(numbers, " and ") or ""
    )
    table.move(stage.lines, 1, #stage.lines, #lines + 1, lines)
  end)
  return table.concat(lines, "\n")
end

return plans
