--- Runs a job both interpreted and compiled.
local t = require("harness")

local twins = {}

---@param context sparkl.Context
---@return number share of the latest job's function records that ran compiled
function twins.compiledShare(context)
  local offered, taken = 0, 0
  for _, stage in ipairs(context:lastJob().stages) do
    offered, taken = offered + stage.functionRecords, taken + stage.compiledRecords
  end
  return taken / offered
end

--- The job gives the same result, or the same error, in both ways.
---@param job fun(sc: sparkl.Context): any
---@param options? table for both contexts
---@return any result or the error's text
---@return number? share that ran compiled, if the job succeeded
function twins.run(job, options)
  local outcomes, share = {}, nil
  for i, jit in ipairs({ "off", "always" }) do
    local settings = { master = "local[1]", jit = jit, memory = options and options.memory }
    t.withContext(settings, function(context)
      local succeeded, result = pcall(job, context)
      outcomes[i] = { succeeded, succeeded and result or tostring(result) }
      share = succeeded and twins.compiledShare(context) or nil
    end)
  end
  t.equal(outcomes[2], outcomes[1])
  return outcomes[2][2], share
end

--- A test that the job succeeds alike in both ways, with at least a share of its records compiled.
---@param name string
---@param job fun(sc: sparkl.Context): any
---@param least? number 1 by default
function twins.compiles(name, job, least)
  t.test(name, function()
    local result, share = twins.run(job)
    assert(share, result)
    assert(share >= (least or 1), ("only %.0f%% ran compiled"):format(100 * share))
  end)
end

return twins
