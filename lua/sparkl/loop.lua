--- `sc:iterate`: a loop that stores each round, with all that the rounds so far have depended on.
local base = require("sparkl.base")
local check = require("sparkl.check")
local core = require("sparkl.core")
local loopState = require("sparkl.loop_state")
local shelves = require("sparkl.shelves")

--- What is stored after each round.
---@class sparkl.LoopRecord
---@field start integer a digest of the first state, the step, the seed and the version
---@field round integer
---@field done boolean whether the step asked to stop
---@field firstId integer the last RDD id before the first round
---@field lastId integer
---@field reads table[] the files and variables that the rounds have read
---@field sources {params: table, pairs: boolean, inputs: integer}[] the inputs that the step has defined
---@field tallies table[] what the rounds have added to accumulators
---@field unknowable? string
---@field state? sparkl.StoredState

---@class sparkl.Loop
---@field sc sparkl.Context
---@field name string
---@field directory string
---@field shelf string
---@field vouched boolean
---@field step fun(state: any, round: integer): any, boolean?
---@field stepDigest integer
---@field described table<userdata, string> the digests of RDDs and partitioners
---@field seen table<string, true> the reads and sources that the record has
---@field record sparkl.LoopRecord
local Loop = {}
Loop.__index = Loop

---@param what? string
function Loop:dependOn(what) self.record.unknowable = self.record.unknowable or what end

---@param list table[]
---@param key string
---@param item table
function Loop:addOnce(list, key, item)
  if not self.seen[key] then list[#list + 1] = item end
  self.seen[key] = true
end

---@param read {kind: string, name: string, stamp: integer}
function Loop:addRead(read)
  if read.kind == "unknowable" then return self:dependOn(read.name) end
  self:addOnce(self.record.reads, ("%s %d %s"):format(read.kind, read.stamp, read.name), read)
end

---@param rdd sparkl.RDD
---@return string
function Loop:describeRdd(rdd)
  local history = core.history(rdd)
  self:dependOn(history.unknowable)
  for _, read in ipairs(history.reads) do self:addRead(read) end
  return ("%d %d %d"):format(history.code, history.inputs, history.layout)
end

---@param value any
---@return integer
function Loop:digest(value)
  local digest, unknowable = core.fingerprint(value, function(handle)
    local class = core.classOf(handle)
    if class == "Context" or not class then return class end
    self.described[handle] = self.described[handle]
      or self:describeRdd(class == "RDD" and handle or self.sc:emptyRDD():partitionBy(handle))
    return self.described[handle]
  end)
  self:dependOn(unknowable)
  return digest
end

--- Notes an RDD that the step defined, if its records come from outside the script.
---@param rdd sparkl.RDD
function Loop:addSource(rdd)
  local kind = core.info(rdd).kind
  if kind == "checkpoint" then return self:dependOn("a stored RDD that the step opens") end
  if kind ~= "input" and kind ~= "pipe" and (kind ~= "reader" or #core.dependencies(rdd) > 0) then return end
  local listed, history = pcall(core.history, rdd)
  self:dependOn(not listed and "files that could not be listed" or history.unknowable)
  if listed and kind == "input" then
    local source = { params = core.params(rdd), pairs = core.hasPairs(rdd), inputs = history.inputs }
    self:addOnce(self.record.sources, ("%d %d"):format(history.code, history.inputs), source)
  end
end

--- Calls the step, and notes all that it and its jobs read. Returns its results.
---@param state any
---@return any
---@return boolean done
function Loop:callStep(state)
  local shared = core.state(self.sc)
  local outer, defined = shared.observer, {}
  ---@param source sparkl.RDD|string an RDD, or something unknowable
  function shared.observer(source)
    defined[#defined + 1] = source
    if outer then outer(source) end
  end
  local _ <close> = setmetatable({}, { __close = function() shared.observer = outer end })
  local result, done = self.step(state, self.record.round + 1)
  for _, source in ipairs(defined) do
    if type(source) == "string" then self:dependOn(source) else self:addSource(source) end
  end
  if result == nil then
    check.fail("the step must return the new state, but round %d gave nil", self.record.round + 1)
  end
  return result, done == true
end

---@param state any
---@return any
function Loop:runRound(state)
  local record = self.record
  local notes = core.watch(self.sc, function()
    state, record.done = self:callStep(state)
    record.state = loopState.store(state, self.directory, self.name)
  end)
  for _, note in ipairs(notes) do
    if note.read then self:addRead(note.read) else record.tallies[#record.tallies + 1] = note end
  end
  if self:digest(self.step) ~= self.stepDigest then
    self:dependOn("a variable that the step changes outside its state")
  end
  record.round, record.lastId = record.round + 1, core.lastId(self.sc)
  local keeps = {}
  for i, member in ipairs(record.state.members) do keeps[i] = member.generation end
  core.publish(self.shelf, { loop = record, keeps = keeps, written = os.time() })
  return state
end

---@param sources {params: table, pairs: boolean, inputs: integer}[]
---@return string?
function Loop:changedSource(sources)
  for _, source in ipairs(sources) do
    local rdd = base.derive(self.sc, { kind = "input", params = source.params, pairs = source.pairs })
    local listed, history = pcall(core.history, rdd)
    if not listed or history.inputs ~= source.inputs then return "the input files of its rounds have changed" end
  end
end

--- Why the stored rounds cannot be used; nil if they can.
---@param stored? sparkl.LoopRecord
---@param rounds integer
---@return string?
function Loop:objection(stored, rounds)
  local unknowable = not self.vouched and (self.record.unknowable or stored and stored.unknowable)
  if unknowable then
    return ("it depends on %s, which cannot be checked (to vouch for it, pass {version = ...})"):format(unknowable)
  end
  if not stored then return "none is stored" end
  if stored.start ~= self.record.start then return "its code, captured values, inputs or first state have changed" end
  if stored.round > rounds then return ("the stored round, %d, is past the last"):format(stored.round) end
  if #stored.tallies > 0 and stored.firstId ~= self.record.firstId then return "the script before it has changed" end
  return core.changedRead(stored.reads) or self:changedSource(stored.sources)
end

--- The stored state, or else nil and why there is none to use.
---@param rounds integer
---@return any state
---@return string? why
function Loop:resume(rounds)
  if core.settings(self.sc).fresh then return nil, "a fresh run was asked for" end
  local stored
  if core.shelfState(self.shelf) == "finished" then
    local reader, fault = core.openStored(self.sc, self.shelf)
    if not reader then return nil, fault end
    stored = (core.storedInfo(reader).origin or {}).loop
  end
  local state, why = nil, self:objection(stored, rounds)
  if not why then state, why = loopState.load(self.sc, stored.state, self.shelf) end
  if why then return nil, why end
  core.replay(self.sc, stored.tallies)
  stored.firstId, stored.lastId = self.record.firstId, stored.lastId - stored.firstId + self.record.firstId
  self.record = stored
  return state
end

-- Ids seed the random numbers, so every run gives a round the same ones, whatever looking at the shelf took.
local IDS_FOR_RESUMING = 1000

---@param sc sparkl.Context
---@param name string
---@param rounds integer
---@param state any
---@param step fun(state: any, round: integer): any, boolean?
---@param version any
---@return any state
---@return integer rounds
return function(sc, name, rounds, state, step, version)
  local directory = shelves.directory(sc)
  local record = { round = 0, done = false, firstId = core.lastId(sc), reads = {}, sources = {}, tallies = {} }
  record.lastId = record.firstId + IDS_FOR_RESUMING
  local loop = setmetatable({
    sc = sc, name = name, directory = directory, shelf = directory .. "/" .. name, vouched = version ~= nil,
    step = step, described = setmetatable({}, { __mode = "k" }), seen = {}, record = record,
  }, Loop)
  loop.stepDigest = loop:digest(step)
  record.start = loop:digest({
    state = state, step = loop.stepDigest, seed = core.settings(sc).seed, version = version,
  })
  local resumed, why = loop:resume(rounds)
  core.tell(sc, why and ("loop '%s': starting at round 1, because %s"):format(name, why)
    or ("loop '%s': reusing its first %s"):format(name, loop.record.round == 1 and "round" or loop.record.round .. " rounds"))
  if not why then state = resumed end
  resumed = nil -- luacheck: ignore 311 (it would keep its files for the whole loop)
  core.lastId(sc, loop.record.lastId)
  while loop.record.round < rounds and not loop.record.done do
    state = loop:runRound(state)
    collectgarbage() -- lets go of the round before
  end
  return state, loop.record.round
end
