--- Where named checkpoints are kept: a folder for each name, in the checkpoint directory.
local check = require("sparkl.check")
local core = require("sparkl.core")

local shelves = {}

local DEFAULT_DIRECTORY = ".sparkl/checkpoints"

---@param value any
---@param what string
---@return string
function shelves.checkPath(value, what)
  return check.that(type(value) == "string" and value:find("^[^\0]+$"), value, what, "a path")
end

--- The directory that the script or the command line chose, if either did.
---@param owner sparkl.Context|sparkl.RDD
---@return string?
function shelves.chosenDirectory(owner)
  return core.state(core.contextOf(owner)).checkpointDir or core.settings(owner).checkpointDir
end

---@param owner sparkl.Context|sparkl.RDD
---@return string
function shelves.directory(owner) return shelves.chosenDirectory(owner) or DEFAULT_DIRECTORY end

---@param name any
---@return string
function shelves.checkName(name)
  local fault = core.nameFault((check.string(name, "the name"):gsub("\0", "\1")))
  if fault then check.fail("%s cannot be used: %s", check.describe(name), fault) end
  return name
end

--- The path that a checkpoint's name stands for; a text that names none is itself a path.
---@param sc sparkl.Context
---@param nameOrPath string
---@return string path
---@return boolean isName
function shelves.find(sc, nameOrPath)
  local shelf = shelves.directory(sc) .. "/" .. nameOrPath
  local isName = not core.nameFault(nameOrPath) and core.shelfState(shelf) ~= nil
  return isName and shelf or (nameOrPath:gsub("(.)/+$", "%1")), isName
end

--- The readers of what is stored at a path: its own, and then those of a loop's state.
---@param sc sparkl.Context
---@param path string
---@param failed? string the generation with which this has failed already
---@return sparkl.RDD[]?
---@return string? fault
function shelves.open(sc, path, failed)
  local first, fault = core.openStored(sc, path)
  if not first then return nil, fault end
  local info, readers = core.storedInfo(first), { first }
  for i, generation in ipairs((info.origin or {}).keeps or {}) do
    readers[i + 1], fault = core.openStored(sc, path .. "/" .. generation)
    if fault and info.folder == failed then return nil, fault end
    if fault then return shelves.open(sc, path, info.folder) end -- a running loop may have replaced the round
  end
  return readers
end

--- Why `find` led nowhere.
---@param sc sparkl.Context
---@param nameOrPath string
---@param fault string what opening the path said
---@return string
function shelves.explainFault(sc, nameOrPath, fault)
  local _, isName = shelves.find(sc, nameOrPath)
  if isName or core.nameFault(nameOrPath) then return fault end
  local directory = shelves.directory(sc)
  local hint = require("sparkl.suggest").hint(nameOrPath, core.shelves(directory))
  return ("no checkpoint in %s is named %q%s; and as a path, %s"):format(directory, nameOrPath, hint, fault)
end

return shelves
