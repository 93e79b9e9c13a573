--- `sc:iterate`: a loop that stores each round, with all that the rounds so far have depended on.
local base = require("sparkl.base")
local check = require("sparkl.check")
local core = require("sparkl.core")
local keepState = require("sparkl.loop_state")
local shelves = require("sparkl.shelves")

--- What the script numbers as it goes. Random numbers and fingerprints follow from these, so rounds that are
--- reused must use up as many as they did when they ran.
---@class sparkl.Counters
---@field rdds integer
---@field seeds integer
---@field accumulators integer

--- What a task has added to accumulators: see bindings/worker/tally.h.
---@class sparkl.Tally
---@field operation integer
---@field sums table<integer, any>
---@field [string] any

--- What is stored after each round.
---@class sparkl.LoopRecord
---@field start integer a digest of the first state, the step, the settings and the version
---@field circumstances table<string, integer> digests that must match only if the rounds have used them
---@field round integer
---@field done boolean whether the step asked to stop
---@field taken sparkl.Counters what the rounds have used up
---@field reads table[] what the rounds have read: see runtime/task/witness.h
---@field sources {params: table, pairs: boolean, inputs: integer}[] the inputs that the step has defined
---@field tallies sparkl.Tally[] what the rounds have added to accumulators
---@field unknowable? string
---@field state? sparkl.StoredState

---@class sparkl.Loop
---@field sc sparkl.Context
---@field shelf string
---@field version any
---@field keeper sparkl.StateKeeper
---@field step fun(state: any, round: integer): any, boolean?
---@field stepDigests table<boolean, integer> by whether they cover the driver's values of broadcasts
---@field readsBroadcasts boolean whether a round has, on the driver; until then large ones need no comparing
---@field mayKeepRdds? boolean outside its state, so that an earlier round's may be computed again
---@field before sparkl.Counters as they were before the first round
---@field described table<userdata, string> the digests of RDDs and partitioners
---@field lineages integer[][] their circumstances: ids, and search paths
---@field seen table<string, true> the reads and sources that the record has
---@field record sparkl.LoopRecord
---@field syncedAt? integer
local Loop = {}
Loop.__index = Loop

---@param sc sparkl.Context
---@return sparkl.Counters
local function readCounters(sc)
  return { rdds = core.lastId(sc), seeds = core.state(sc).seedsDrawn or 0, accumulators = core.takeAccumulatorIds(0) }
end

function Loop:noteCounters()
  for name, count in pairs(readCounters(self.sc)) do self.record.taken[name] = count - self.before[name] end
end

function Loop:restoreCounters()
  local before, taken = self.before, self.record.taken
  core.lastId(self.sc, before.rdds + taken.rdds)
  core.state(self.sc).seedsDrawn = before.seeds + taken.seeds
  core.takeAccumulatorIds(taken.accumulators)
end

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
  if read.kind == "circumstance" and read.name == "broadcasts" then self.readsBroadcasts = true end
  self:addOnce(self.record.reads, ("%s %d %s"):format(read.kind, read.stamp, read.name), read)
end

---@param rdd sparkl.RDD
---@return string
function Loop:describeRdd(rdd)
  local history = core.history(rdd)
  self:dependOn(history.unknowable)
  for _, read in ipairs(history.reads) do self:addRead(read) end
  for _, note in ipairs(history.tallies) do self:addTally(note) end -- a rerun may not compute it before the loop
  table.insert(self.lineages[1], history.ids)
  table.insert(self.lineages[2], history.search)
  return ("%d %d %d"):format(history.code, history.inputs, history.layout)
end

---@param value any
---@param followsBroadcasts? boolean
---@return integer digest
---@return sparkl.Accumulator[] accumulators those that it captures
---@return boolean isOpaque whether it reaches something that the digest cannot look into
function Loop:digest(value, followsBroadcasts)
  local function describe(handle)
    local class = core.classOf(handle)
    if class == "Context" or not class then return class end
    self.described[handle] = self.described[handle]
      or self:describeRdd(class == "RDD" and handle or self.sc:emptyRDD():partitionBy(handle))
    return self.described[handle]
  end
  local found = core.fingerprint(value, describe, followsBroadcasts)
  if found.readsAnyGlobal then
    local globals = {}
    for name, global in next, _G do globals[name] = global end
    found = core.fingerprint({ value, globals }, describe, followsBroadcasts)
  end
  self:dependOn(found.unknowable)
  return found.digest, found.accumulators, found.unknowable ~= nil
end

--- Fingerprints all that the first round starts from.
---@param state any
function Loop:describeStart(state)
  local sc, record, values = self.sc, self.record, {}
  local step, accumulators, isOpaque = self:digest(self.step, true)
  self.mayKeepRdds = isOpaque
  self.stepDigests = { [true] = step, [false] = self:digest(self.step) }
  for i, accumulator in ipairs(accumulators) do values[i] = accumulator:value() end
  record.start = self:digest({
    state = state, step = step, accumulators = values, version = self.version,
    seedAndRelease = core.history(sc:emptyRDD()).code, parallelism = core.settings(sc).parallelism,
    locale = os.setlocale and os.setlocale(), -- a restricted context has none
  }, true)
  record.circumstances = {
    ids = self:digest({ self.before, self.lineages[1] }),
    search = self:digest({ package.path, package.cpath, self.lineages[2] }),
  }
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

--- Keeps what a round has added, but not to accumulators that the step made: their ids may be another's next time.
---@param note sparkl.Tally
function Loop:addTally(note)
  for id in pairs(note.sums) do
    if id > self.before.accumulators then note.sums[id] = nil end
  end
  if not next(note.sums) then return end
  if note.operation > self.before.rdds then return table.insert(self.record.tallies, note) end
  local key = ("%d %d %d %d %d"):format(note.operation, note.partition, note.step, note.completion, note.progress)
  self:addOnce(self.record.tallies, key, note) -- an earlier RDD may be computed in every round
end

--- Makes one term of what the rounds' own operations have added to each accumulator. The stored record then does
--- not grow, and sums are grouped alike whether or not the loop was resumed.
function Loop:foldTallies()
  local first, kept, ids = self.before.rdds + 1, {}, {}
  for _, note in ipairs(self.record.tallies) do
    if note.operation < first then
      kept[#kept + 1] = note
    else
      for id in pairs(note.sums) do ids[id] = true end
    end
  end
  for id in pairs(ids) do
    kept[#kept + 1] = { note = "accumulated", operation = first, sums = { [id] = core.withdraw(id, first) } }
    core.replay(self.sc, { kept[#kept] })
  end
  self.record.tallies = kept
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
    record.state = self.keeper:store(state)
  end)
  for _, note in ipairs(notes) do
    if note.read then self:addRead(note.read) else self:addTally(note) end
  end
  if self:digest(self.step, self.readsBroadcasts) ~= self.stepDigests[self.readsBroadcasts] then
    self:dependOn("a variable that the step changes outside its state")
    self.mayKeepRdds = true
  end
  if not self.mayKeepRdds then self:foldTallies() end
  record.round = record.round + 1
  self:noteCounters()
  return state
end

--- Quick rounds would mostly wait for the disk, so those that end in the same second as a synced one are drafts.
---@param isLast boolean
function Loop:publish(isLast)
  local keeps, now = {}, os.time()
  for i, member in ipairs(self.record.state.members) do keeps[i] = member.generation end
  local isDraft = now == self.syncedAt and not isLast
  core.publish(self.shelf, { loop = self.record, keeps = keeps, written = now }, isDraft)
  if not isDraft then self.syncedAt = os.time() end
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

---@param stored sparkl.LoopRecord
---@return string?
function Loop:changedCircumstance(stored)
  local used = { ids = #stored.tallies > 0 or stored.taken.seeds > 0 }
  for _, read in ipairs(stored.reads) do
    if read.kind == "circumstance" then used[read.name] = true end
  end
  local function changed(name) return used[name] and stored.circumstances[name] ~= self.record.circumstances[name] end
  if changed("ids") then return "the script before it has changed" end
  if changed("search") then return "it looks for modules, and the search path has changed" end
end

--- Why the stored rounds cannot be used; nil if they can.
---@param stored? sparkl.LoopRecord
---@param rounds integer
---@return string?
function Loop:objection(stored, rounds)
  local unknowable = self.version == nil and (self.record.unknowable or stored and stored.unknowable)
  if unknowable then
    return ("it depends on %s, which cannot be checked (to vouch for it, pass {version = ...})"):format(unknowable)
  end
  if not stored then return "none is stored" end
  if stored.start ~= self.record.start then
    return "its code, captured values, inputs, settings or first state have changed"
  end
  if stored.round > rounds then return ("the stored round, %d, is past the last"):format(stored.round) end
  return self:changedCircumstance(stored) or core.changedRead(stored.reads) or self:changedSource(stored.sources)
end

--- A power cut may damage a draft, but not the synced round before it.
---@param rounds integer
---@param fault string
---@return any state
---@return string? why
function Loop:resumeEarlier(rounds, fault)
  if core.dropDraft(self.shelf) then return self:resume(rounds) end
  return nil, fault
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
    if not reader then return self:resumeEarlier(rounds, fault) end
    stored = (core.storedInfo(reader).origin or {}).loop
  end
  local objection = self:objection(stored, rounds)
  if objection then return nil, objection end
  local state, fault = self.keeper:load(stored.state)
  if fault then return self:resumeEarlier(rounds, fault) end
  core.replay(self.sc, stored.tallies)
  for _, read in ipairs(stored.reads) do core.replay(self.sc, { { read = read } }) end -- for a loop around this one
  stored.circumstances = self.record.circumstances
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
  local keeper = keepState(sc, shelves.directory(sc), name, version)
  local taken = { rdds = IDS_FOR_RESUMING, seeds = 0, accumulators = 0 }
  local loop = setmetatable({
    sc = sc, shelf = keeper.shelf, version = version, keeper = keeper, step = step, before = readCounters(sc),
    described = setmetatable({}, { __mode = "k" }), lineages = { {}, {} }, seen = {}, readsBroadcasts = false,
    record = { round = 0, done = false, taken = taken, reads = {}, sources = {}, tallies = {} },
  }, Loop)
  loop:describeStart(state)
  local resumed, why = loop:resume(rounds)
  local reused = loop.record.round == 1 and "round" or loop.record.round .. " rounds"
  core.tell(sc, why and ("loop '%s': starting at round 1, because %s"):format(name, why)
    or ("loop '%s': reusing its first %s"):format(name, reused))
  if not why then state = resumed end
  resumed = nil -- luacheck: ignore 311 (it would keep its files for the whole loop)
  loop:restoreCounters()
  while loop.record.round < rounds and not loop.record.done do
    state = loop:runRound(state)
    loop:publish(loop.record.round == rounds or loop.record.done)
    collectgarbage() -- lets go of the round before
  end
  return state, loop.record.round
end
