--- The state of `sc:iterate`, stored: its plain values in the loop's record, and each RDD as a checkpoint on the
--- loop's shelf.
local base = require("sparkl.base")
local check = require("sparkl.check")
local core = require("sparkl.core")

local loopState = {}

local DEPTH_LIMIT = 100

---@class sparkl.Member
---@field place any[] the keys that lead to the RDD, from the list whose only item is the state
---@field generation string the name of its folder

---@class sparkl.StoredState
---@field plain any[] that list without its RDDs
---@field members sparkl.Member[]

--- A copy of `value` with nil for each RDD, for which `found` is called.
---@param value any
---@param place any[]
---@param found fun(rdd: sparkl.RDD, place: any[])
---@return any
local function withoutRdds(value, place, found)
  if core.classOf(value) == "RDD" then return found(value, table.move(place, 1, #place, 1, {})) end
  if type(value) ~= "table" then return value end
  if #place > DEPTH_LIMIT then check.fail("the state has a cycle, or tables nested over %d deep", DEPTH_LIMIT) end
  local keys, copy = {}, {}
  for key in next, value do keys[#keys + 1] = key end
  base.sortList(keys) -- so that every run checkpoints in the same order
  for _, key in ipairs(keys) do
    place[#place + 1] = key
    copy[key] = withoutRdds(rawget(value, key), place, found)
    place[#place] = nil
  end
  return setmetatable(copy, getmetatable(value))
end

--- The name of the RDD's generation on the shelf; nil if it is not there.
---@param rdd sparkl.RDD
---@param shelf string
---@return string?
local function generationOn(rdd, shelf)
  local parent, name = (core.checkpointPath(rdd) or ""):match("^(.*)/([^/]+)$")
  return parent == shelf and name or nil
end

--- Checkpoints the state's RDDs, but for those that an earlier round did.
---@param state any
---@param directory string
---@param name string
---@return sparkl.StoredState
function loopState.store(state, directory, name)
  local shelf, members = directory .. "/" .. name, {}
  local plain = withoutRdds({ state }, {}, function(rdd, place)
    if core.info(rdd).kind == "checkpoint" then rdd = base.overStored(rdd) end
    if not generationOn(rdd, shelf) then
      core.checkpoint(rdd, directory, name, nil, true)
      base.run(rdd, { sink = "count", as = "nothing" })
    end
    members[#members + 1] = { place = place, generation = generationOn(rdd, shelf) }
  end)
  return { plain = plain, members = members }
end

--- The state again, or else why it cannot be had.
---@param sc sparkl.Context
---@param stored sparkl.StoredState
---@param shelf string
---@return any state
---@return string? fault
function loopState.load(sc, stored, shelf)
  for _, member in ipairs(stored.members) do
    local reader, fault = core.openStored(sc, shelf .. "/" .. member.generation, true)
    fault = fault or core.storedFault(reader)
    if fault then return nil, fault end
    local parent = stored.plain
    for i = 1, #member.place - 1 do parent = parent[member.place[i]] end
    rawset(parent, member.place[#member.place], base.overStored(reader))
  end
  return stored.plain[1]
end

return loopState
