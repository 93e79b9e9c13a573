--- The state of `sc:iterate`, stored: its plain values in the loop's record, and each RDD as a checkpoint on the
--- loop's shelf.
local base = require("sparkl.base")
local check = require("sparkl.check")
local core = require("sparkl.core")

local DEPTH_LIMIT = 100

---@alias sparkl.Place any[] the keys that lead to a value, from the list whose only item is the state

---@class sparkl.StoredState
---@field plain any[] that list, without its RDDs, and with each table only where it is first met
---@field members {place: sparkl.Place, generation: string}[] the RDDs, and the names of their folders
---@field aliases {place: sparkl.Place, first: sparkl.Place}[] the other places of tables

---@class sparkl.StateKeeper
---@field sc sparkl.Context
---@field directory string
---@field name string
---@field shelf string
---@field version any
---@field views table<sparkl.RDD, sparkl.RDD> for each reader of stored files, what is checkpointed for it
local Keeper = {}
Keeper.__index = Keeper

--- The name of the RDD's generation on the shelf; nil if it is not there.
---@param rdd sparkl.RDD
---@return string?
function Keeper:generationOf(rdd)
  local parent, name = (core.checkpointPath(rdd) or ""):match("^(.*)/([^/]+)$")
  return parent == self.shelf and name or nil
end

--- Checkpoints an RDD on the shelf, unless an earlier round did, and returns its generation.
---@param rdd sparkl.RDD
---@return string?
function Keeper:storeRdd(rdd)
  if core.info(rdd).kind == "checkpoint" then
    self.views[rdd] = self.views[rdd] or base.overStored(rdd)
    rdd = self.views[rdd]
  end
  if not self:generationOf(rdd) then
    if core.awaitsName(rdd) then base.run(rdd, { sink = "count", as = "nothing" }) end
    core.checkpoint(rdd, self.directory, self.name, self.version, true)
    base.run(rdd, { sink = "count", as = "nothing" })
  end
  return self:generationOf(rdd)
end

---@param state any
---@return sparkl.StoredState
function Keeper:store(state)
  local members, aliases, firstPlaces, place = {}, {}, {}, {}
  local function here() return table.move(place, 1, #place, 1, {}) end
  local function plain(value)
    if core.classOf(value) == "RDD" then
      return table.insert(members, { place = here(), generation = self:storeRdd(value) })
    end
    if type(value) ~= "table" then return value end
    if firstPlaces[value] then return table.insert(aliases, { place = here(), first = firstPlaces[value] }) end
    if #place > DEPTH_LIMIT then check.fail("the state has tables nested over %d deep", DEPTH_LIMIT) end
    firstPlaces[value] = here()
    local keys, copy = {}, {}
    for key in next, value do keys[#keys + 1] = key end
    base.sortList(keys) -- so that every run checkpoints in the same order
    for _, key in ipairs(keys) do
      place[#place + 1] = key
      copy[key] = plain(rawget(value, key))
      place[#place] = nil
    end
    return setmetatable(copy, getmetatable(value))
  end
  return { plain = plain({ state }), members = members, aliases = aliases }
end

--- What the first keys of a place lead to; nil if one is a table, which has lost its identity.
---@param root table
---@param place sparkl.Place
---@param count integer
---@return any
local function follow(root, place, count)
  for i = 1, count do root = root and rawget(root, place[i]) end
  return root
end

---@param root table
---@param place sparkl.Place
---@param value any
---@return boolean
local function put(root, place, value)
  local parent = value and follow(root, place, #place - 1)
  return parent ~= nil and rawset(parent, place[#place], value) ~= nil
end

--- The state again, or else why it cannot be had.
---@param stored sparkl.StoredState
---@return any state
---@return string? fault
function Keeper:load(stored)
  local root, whole = stored.plain, true
  for _, member in ipairs(stored.members) do
    local reader, fault = core.openStored(self.sc, self.shelf .. "/" .. member.generation, true)
    fault = fault or core.storedFault(reader)
    if fault then return nil, fault end
    whole = whole and put(root, member.place, base.overStored(reader))
  end
  for _, alias in ipairs(stored.aliases) do
    whole = whole and put(root, alias.place, follow(root, alias.first, #alias.first))
  end
  if not whole then return nil, "its state has an RDD or a shared table under a key that is a table" end
  return root[1]
end

---@param sc sparkl.Context
---@param directory string
---@param name string
---@param version any
---@return sparkl.StateKeeper
return function(sc, directory, name, version)
  return setmetatable({
    sc = sc, directory = directory, name = name, shelf = directory .. "/" .. name, version = version,
    views = setmetatable({}, { __mode = "k" }),
  }, Keeper)
end
