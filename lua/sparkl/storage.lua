--- Keeping an RDD's records: in the cache, or in a checkpoint.
local base = require("sparkl.base")
local check = require("sparkl.check")
local core = require("sparkl.core")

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

---@param owner sparkl.Context|sparkl.RDD
---@return string?
local function chosenDirectory(owner)
  return core.state(core.contextOf(owner)).checkpointDir or core.settings(owner).checkpointDir
end

--- Sets the folder for the checkpoints asked for from here on.
---
---     sc:setCheckpointDir("checkpoints")
---     local numbers = sc:range(1, 3):checkpoint()
---     numbers:count()
---     numbers:getCheckpointFile():match("^checkpoints/") --> "checkpoints/"
---@param directory string
function Context:setCheckpointDir(directory)
  check.that(type(directory) == "string" and directory:find("^[^\0]+$"), directory, "the directory", "a path")
  core.state(self).checkpointDir = directory
end

--- Writes the records to files during the next action that reads them, then cuts the lineage. Returns the RDD.
---
---     local numbers = sc:range(1, 3):checkpoint()
---     {numbers:isCheckpointed(), numbers:sum(), numbers:isCheckpointed()} --> {false, 6, true}
---@return sparkl.RDD
function RDD:checkpoint()
  core.checkpoint(self, chosenDirectory(self))
  return self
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
