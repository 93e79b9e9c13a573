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

--- Calls `visit` for `first` and each of its ancestors, once, parents first.
---@generic T
---@param first T
---@param parentsOf fun(node: T): T[]
---@param visit fun(node: T)
local function walk(first, parentsOf, visit)
  local seen = { [first] = true }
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

---@class sparkl.PlannedStage
---@field last sparkl.RDD
---@field before? sparkl.PlannedStage[]
---@field lines? string[]
---@field number? integer

--- What `explain` needs of an RDD. It is worked out once, though several stages may compute the RDD.
---@param rdd sparkl.RDD
---@return {line: string, narrow: sparkl.RDD[], stages: sparkl.PlannedStage[]}
local function examine(rdd)
  local verdicts = table.concat(core.explain(rdd), "; ")
  local facts = { line = "  " .. label(rdd) .. (verdicts ~= "" and ": " .. verdicts or ""), narrow = {}, stages = {} }
  for _, dependency in ipairs(core.dependencies(rdd)) do
    if dependency.kind == "Shuffle" or dependency.kind == "Summary" then
      table.insert(facts.stages, { last = dependency.rdd })
    else
      table.insert(facts.narrow, dependency.rdd)
    end
  end
  return facts
end

---@param stage sparkl.PlannedStage
---@param kind string
---@return string
local function heading(stage, kind)
  local partitions, numbers = core.partitionCount(stage.last), {}
  for i, before in ipairs(stage.before) do numbers[i] = before.number end
  local after = #numbers > 0 and ", after " .. table.concat(numbers, " and ") or ""
  return ("Stage %d: %s, %d partition%s%s"):format(stage.number, kind, partitions, partitions == 1 and "" or "s", after)
end

---@param rdd sparkl.RDD
---@return string
function plans.stages(rdd)
  local known, lines, count, result = {}, {}, 0, { last = rdd }
  local function narrowParents(each)
    known[each] = known[each] or examine(each)
    return known[each].narrow
  end
  local function stagesBefore(stage)
    stage.lines, stage.before = {}, {}
    walk(stage.last, narrowParents, function(each)
      table.insert(stage.lines, known[each].line)
      table.move(known[each].stages, 1, #known[each].stages, #stage.before + 1, stage.before)
    end)
    return stage.before
  end
  walk(result, stagesBefore, function(stage)
    count = count + 1
    stage.number = count
    lines[#lines + 1] = heading(stage, stage == result and "Result" or "ShuffleMap")
    table.move(stage.lines, 1, #stage.lines, #lines + 1, lines)
  end)
  return table.concat(lines, "\n")
end

return plans
