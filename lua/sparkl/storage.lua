--- Keeping an RDD's records: in the cache, or in a checkpoint.
local base = require("sparkl.base")
local check = require("sparkl.check")
local core = require("sparkl.core")
local shelves = require("sparkl.shelves")

---@class sparkl.RDD
local RDD = base.RDD
---@class sparkl.Context
local Context = base.Context

---@alias sparkl.StorageLevel "MEMORY_ONLY"|"MEMORY_AND_DISK"|"DISK_ONLY"|"NONE"
local LEVELS = { "MEMORY_ONLY", "MEMORY_AND_DISK", "DISK_ONLY", "NONE" }

--- Keeps each partition once it is computed, and returns the RDD.
---
--- What does not fit in memory goes to disk, or with `"MEMORY_ONLY"` is computed again when needed.
--- Changing the level drops what was kept.
---
---     sc:range(1, 3):persist("DISK_ONLY"):getStorageLevel() --> "DISK_ONLY"
---@param level? sparkl.StorageLevel by default `"MEMORY_AND_DISK"`
---@return sparkl.RDD
function RDD:persist(level)
  core.persist(self, check.optional(check.oneOf, level, "the level", LEVELS) or "MEMORY_AND_DISK")
  return self
end

--- The same as `persist("MEMORY_AND_DISK")`.
---
---     local squares = sc:range(1, 3):map(function(x) return x * x end):cache()
---     {squares:sum(), squares:max()} --> {14, 9}
---@return sparkl.RDD
function RDD:cache() return self:persist() end

--- Drops what is cached, stops caching, and returns the RDD.
---
---     sc:range(1, 3):cache():unpersist():getStorageLevel() --> "NONE"
---@return sparkl.RDD
function RDD:unpersist() return self:persist("NONE") end

--- The level that `persist` set.
---
---     sc:range(1, 3):cache():getStorageLevel() --> "MEMORY_AND_DISK"
---@return sparkl.StorageLevel
function RDD:getStorageLevel() return core.info(self).level end

--- Sets the folder for the checkpoints asked for from here on.
---
---     sc:setCheckpointDir("checkpoints")
---     local numbers = sc:range(1, 3):checkpoint()
---     numbers:count()
---     numbers:getCheckpointFile():match("^checkpoints/") --> "checkpoints/"
---@param directory string
function Context:setCheckpointDir(directory)
  core.state(self).checkpointDir = shelves.checkPath(directory, "the directory")
end

--- An RDD of the same records over one that reads stored files; unlike that one, it can be checkpointed.
---@param reader sparkl.RDD
---@return sparkl.RDD
function base.overStored(reader)
  return base.derive(reader, { kind = "checkpointed", partitioner = core.partitionerOf(reader) })
end

--- Writes the records to files during the next action that reads them, then cuts the lineage. Returns the RDD.
---
--- Without a name, the files go when the RDD does. With one they are kept: a later run with the same code,
--- captured values and inputs reads them instead of computing, and an interrupted one goes on from its finished
--- partitions. `version` vouches for what cannot be checked, such as the clock or a command; change it to
--- compute again. See [Checkpoints and memory](checkpoints.md).
---
---     local numbers = sc:range(1, 3):checkpoint()
---     {numbers:isCheckpointed(), numbers:sum(), numbers:isCheckpointed()} --> {false, 6, true}
---@param name? string
---@param options? {version?: any}
---@return sparkl.RDD
function RDD:checkpoint(name, options)
  if name == nil and options == nil then
    core.checkpoint(self, shelves.chosenDirectory(self))
    return self
  end
  local version = check.options(options, { version = true }).version
  local rdd = core.info(self).kind == "checkpoint" and base.overStored(self) or self
  core.checkpoint(rdd, shelves.directory(self), shelves.checkName(name), version)
  return rdd
end

--- Like `checkpoint()`, but the files always go to scratch.
---
---     sc:range(1, 3):localCheckpoint():count() --> 3
---@return sparkl.RDD
function RDD:localCheckpoint()
  core.checkpoint(self, nil)
  return self
end

--- Whether the checkpoint is complete and the lineage cut.
---
---     sc:range(1, 3):isCheckpointed() --> false
---@return boolean
function RDD:isCheckpointed() return core.info(self).checkpointed end

--- The folder that holds the checkpoint's parts and manifest, or nil until it is complete.
---
---     sc:range(1, 3):getCheckpointFile() --> nil
---@return string?
function RDD:getCheckpointFile() return core.checkpointPath(self) end

--- Runs `state = step(state, round)` for each round, or until `step` also returns true, and stores each round.
---
--- The state is an RDD, or a table of RDDs and plain values. Only the newest round is kept, under the name, and
--- a rerun goes on from it by the rules of `checkpoint(name)`. Returns the last state and the number of rounds.
---
---     local doubled = sc:iterate("doubling", 3, sc:range(1, 2), function(numbers)
---       return numbers:map(function(x) return 2 * x end)
---     end)
---     doubled:collect() --> {8, 16}
---@generic S
---@param name string
---@param rounds integer
---@param state S
---@param step fun(state: S, round: integer): S, boolean?
---@param options? {version?: any}
---@return S state
---@return integer rounds
function Context:iterate(name, rounds, state, step, options)
  shelves.checkName(name)
  rounds = check.integer(rounds, "the number of rounds", 0)
  check.that(state ~= nil, state, "the state", "an RDD or a table")
  local version = check.options(options, { version = true }).version
  return require("sparkl.loop")(self, name, rounds, state, check.func(step, "the step"), version)
end

---@param sc sparkl.Context
---@param path string
---@return sparkl.RDD?
---@return string? fault
local function openStored(sc, path)
  local readers, fault = shelves.open(sc, path)
  if not readers then return nil, fault end
  local loop = (core.storedInfo(readers[1]).origin or {}).loop
  local member = loop and loop.state.members[1]
  if loop and not (member and #member.place == 1) then
    check.fail("%s holds a loop whose state is not one RDD", path)
  end
  local reader = readers[#readers]
  base.observe(sc, reader)
  return reader
end

--- The records of a named checkpoint, with its partitioner, whatever they were computed from.
---
---     sc:range(1, 3):checkpoint("numbers"):count()
---     sc:checkpointFile("numbers"):collect() --> {1, 2, 3}
---@param nameOrPath string
---@return sparkl.RDD
function Context:checkpointFile(nameOrPath)
  local rdd, fault = openStored(self, (shelves.find(self, shelves.checkPath(nameOrPath, "the name"))))
  if fault then check.fail("%s", shelves.explainFault(self, nameOrPath, fault)) end
  return assert(rdd)
end

--- Saves the records exactly, in the format of checkpoints, which is always compressed with LZ4.
---
---     sc:parallelize({{id = 1, tags = {"a"}}}):saveAsObjectFile("objects")
---     sc:objectFile("objects"):first() --> {id = 1, tags = {"a"}}
---@param path string
---@param options? {overwrite?: boolean, single?: boolean, compression?: "lz4"}
function RDD:saveAsObjectFile(path, options)
  options = check.options(options, { overwrite = check.boolean, single = check.boolean, compression = { "lz4" } })
  check.that(shelves.checkPath(path, "the path") ~= "-", path, "the path", "a file or folder")
  local rdd = self
  if options.single and core.partitionCount(rdd) == 0 then
    rdd = rdd:repartition(1)
  elseif options.single then
    rdd = rdd:coalesce(1)
  end
  core.saveObjects(rdd, path, options)
end

--- The stored RDDs that a path names: itself, or else those that it matches as a glob.
---@param sc sparkl.Context
---@param path string
---@param found sparkl.RDD[]
local function addObjectFiles(sc, path, found)
  local rdd, fault = openStored(sc, path)
  found[#found + 1] = rdd
  if rdd then return end
  local files, opened = path:find("[*?[{]") and core.listFiles({ path }) or {}, {}
  if #files == 0 then check.fail("%s", fault) end
  for _, file in ipairs(files) do
    -- A part is read through its folder's manifest, which tells if another is missing.
    local whole = not path:find("part%-[^/]*$") and file.path:match("^(.+)/part%-%d+$") or file.path
    if not opened[whole] then
      opened[whole], fault = openStored(sc, whole)
      found[#found + 1] = opened[whole] or check.fail("%s", fault)
    end
  end
end

--- The records that `saveAsObjectFile` or a checkpoint wrote, with their partitioner.
---
---     sc:parallelize({{"a", 1}}):partitionBy(2):saveAsObjectFile("pairs")
---     sc:objectFile("pairs"):partitioner() == sparkl.HashPartitioner(2) --> true
---@param path string|string[]
---@return sparkl.RDD
function Context:objectFile(path)
  local found = {}
  for _, each in ipairs(type(path) == "table" and check.list(path, "the paths") or { path or false }) do
    addObjectFiles(self, shelves.checkPath(each, "the path"), found)
  end
  return #found == 1 and found[1] or self:union(found)
end
