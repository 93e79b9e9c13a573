---@meta
--- The types of the C module in bindings/api. Partitions count from 1 here, as everywhere in Lua.
-- luacheck: no unused args
local core = {}

--- Bytes that tasks fetch by id.
---@class sparkl.Blob

--- The metatables of the C module's values.
---@type {RDD: table, Context: table, Partitioner: table}
core.metatables = {}

--- Wraps a public function, so that `call` knows its name and its caller's line.
---@param name string
---@param body function
---@return function
function core.entry(name, body) end

--- Makes a class's values find their methods in `methods`, wrapped as by `entry`.
---@param metatable table
---@param methods table<string, function>
---@param missing fun(name: any): any gives the result for any other name
function core.setMethods(metatable, methods, missing) end

--- The function that an entry wraps; any other function is returned as it is.
---@param f function
---@return function
function core.bodyOf(f) end

--- The `sparkl` table, with the functions that tasks have too.
---@return sparkl
function core.helpers() end

--- The text of a built-in module.
---@param name string
---@return string
function core.source(name) end

--- The script's call into sparkl that is in progress.
---@return string site such as "job.lua:12"
---@return string operation
function core.call() end

---@param value any
---@return "RDD"|"Context"|"Partitioner"|nil
function core.classOf(value) end

--- A record as a short literal.
---@param value any
---@return string
function core.describe(value) end

--- Why a table is not a list: a key that is no position, or else the first missing position.
---@param list table
---@return any stray
---@return integer? hole
function core.listFault(list) end

--- A copy, made the way that records are stored.
---@generic T
---@param value T
---@return T
function core.copy(value) end

--- Compares in the order of records: negative, zero or positive.
---@param a any
---@param b any
---@return integer
function core.compare(a, b) end

---@param options table<string, string>
---@return sparkl.Context
function core.context(options) end

---@param sc sparkl.Context
---@param value any
---@return sparkl.Broadcast
function core.broadcast(sc, value) end

---@param zero any
---@param merge? function
---@return sparkl.Accumulator
function core.accumulator(zero, merge) end

---@param sc sparkl.Context
function core.stop(sc) end

---@param owner sparkl.Context|sparkl.RDD
---@return sparkl.Context
function core.contextOf(owner) end

--- A table that lives as long as the value, for what Lua wants to remember about it.
---@param value sparkl.Context|sparkl.Partitioner
---@return table
function core.state(value) end

---@class sparkl.Settings
---@field workers integer
---@field parallelism integer
---@field maxFailures integer
---@field memory integer
---@field seed integer
---@field fresh boolean
---@field checkpointDir? string
---@field jit "auto"|"always"|"off"

---@param owner sparkl.Context|sparkl.RDD
---@return sparkl.Settings
function core.settings(owner) end

--- Encodes the items of a list, one after another.
---@param sc sparkl.Context
---@param list any[]
---@return sparkl.Blob blob
---@return integer id
function core.blob(sc, list) end

--- Copies a step's functions, with all that they capture.
---@param owner sparkl.Context|sparkl.RDD|nil with nil, the step suits any context and may use no broadcast
---@param op sparkl.StepOp
---@param pairsIn boolean
---@param pairsOut boolean? nil lets the function's text decide
---@param f? function
---@param merge? function
---@param create? function
---@param zero? any
---@return string code
---@return boolean pairsOut
---@return sparkl.Blob[]? blobs
function core.step(owner, op, pairsIn, pairsOut, f, merge, create, zero) end

--- The named parameters of a function; a C function has none.
---@param f function
---@return integer
function core.parameterCount(f) end

--- What the compiler says of each of an RDD's functions.
---@param rdd sparkl.RDD
---@return string[]
function core.explain(rdd) end

---@param owner sparkl.Context|sparkl.RDD
---@param kind string
---@param params any
---@param parents sparkl.RDD[]
---@param pairs boolean
---@param partitioner? sparkl.Partitioner
---@param blobs? sparkl.Blob[]
---@param name? string
---@return sparkl.RDD
function core.rdd(owner, kind, params, parents, pairs, partitioner, blobs, name) end

---@param rdd sparkl.RDD
---@return boolean
function core.hasPairs(rdd) end

---@class sparkl.RDDInfo
---@field id integer
---@field name string
---@field site string
---@field kind string
---@field level "NONE"|"MEMORY_ONLY"|"MEMORY_AND_DISK"|"DISK_ONLY"
---@field checkpointed boolean

---@param rdd sparkl.RDD
---@return sparkl.RDDInfo
function core.info(rdd) end

---@param rdd sparkl.RDD
---@return any
function core.params(rdd) end

---@param rdd sparkl.RDD
---@param name string
function core.setName(rdd, name) end

---@param rdd sparkl.RDD
---@return integer
function core.partitionCount(rdd) end

--- The number of partitions that the engine would choose for a shuffle of these.
---@param parents sparkl.RDD[]
---@return integer
function core.defaultPartitions(parents) end

---@param rdd sparkl.RDD
---@param partition integer
---@return string[]
function core.locations(rdd, partition) end

--- All of them, among them those of the kind "Summary".
---@param rdd sparkl.RDD
---@return sparkl.Dependency[]
function core.dependencies(rdd) end

--- A partitioner, which belongs to no context. Partitioners that partition alike are equal under `==`.
---@param description {kind: string, count: integer}
---@return sparkl.Partitioner
function core.partitioner(description) end

---@param rdd sparkl.RDD
---@return sparkl.Partitioner?
function core.partitionerOf(rdd) end

---@param partitioner sparkl.Partitioner
---@return integer count
---@return table? description nil until the stage that gives it has run
function core.partitionerInfo(partitioner) end

--- Runs a job: see `sparkl.JobSpec`.
---@param rdd sparkl.RDD
---@param sink string
---@param params any
---@param as sparkl.ResultForm
---@param into table
---@param partitions? integer[]
---@param continues? boolean
---@param merges? boolean
---@return table results
---@return integer count the sum of the tasks' counts
function core.run(rdd, sink, params, as, into, partitions, continues, merges) end

--- See `sample_draw_picks`.
---@param sample {count: integer, replace: boolean, seed: integer, sizes: integer[], total: integer}
---@return string picks
---@return integer[] partitions
function core.drawPicks(sample) end

--- A partition's records, fetched but not decoded.
---@class sparkl.Spooled

--- An iterator over the records of the partitions that a function gives, until it gives nil.
---@param nextPartition fun(): sparkl.Spooled?
---@param pairs boolean
---@return fun(): any, any
function core.spooledIterator(nextPartition, pairs) end

---@param spooled sparkl.Spooled
function core.closeSpooled(spooled) end

---@param sc sparkl.Context
---@return sparkl.JobReport?
function core.lastJob(sc) end

---@param paths string[]
---@return sparkl.ListedFile[]
function core.listFiles(paths) end

--- For an RDD that reads CSV and has been laid out: the place of each column in its first file.
---@param rdd sparkl.RDD
---@return table<string|integer, integer>?
function core.columnPlaces(rdd) end

--- Saves an RDD: see runtime/scheduler/save.h.
---@param rdd sparkl.RDD
---@param path string
---@param options table
---@param review fun(absent: string[], fields: string[]): string? why to refuse columns that no record has
function core.save(rdd, path, options, review) end

---@param rdd sparkl.RDD
---@param level sparkl.StorageLevel
function core.persist(rdd, level) end

--- Marks an RDD for a checkpoint: see `CheckpointSpec`.
---@param rdd sparkl.RDD
---@param directory? string
---@param name? string
---@param version? any
---@param isMember? boolean
function core.checkpoint(rdd, directory, name, version, isMember) end

--- Whether the RDD is marked for a named checkpoint that no action has written or reused yet.
---@param rdd sparkl.RDD
---@return boolean
function core.awaitsName(rdd) end

--- Why a checkpoint cannot have this name.
---@param name string
---@return string?
function core.nameFault(name) end

--- See `rdd_open_stored`.
---@param sc sparkl.Context
---@param path string
---@param asComputed? boolean
---@return sparkl.RDD reader nil after a fault
---@return string fault
function core.openStored(sc, path, asComputed) end

---@param reader sparkl.RDD
---@return {folder: string, partitions: integer, records: integer, bytes: integer, origin: table?}
function core.storedInfo(reader) end

--- Checks every byte, and says what is damaged.
---@param reader sparkl.RDD
---@return string?
function core.storedFault(reader) end

---@param shelf string
---@return "finished"|"unfinished"|nil
function core.shelfState(shelf) end

--- The names of the checkpoints in a directory.
---@param directory string
---@return string[]
function core.shelves(directory) end

---@param shelf string
---@return string? fault
---@return boolean inUse
function core.removeShelf(shelf) end

---@param rdd sparkl.RDD
---@param path string
---@param options {overwrite?: boolean, single?: boolean}
function core.saveObjects(rdd, path, options) end

--- See runtime/rdd/history.h.
---@class sparkl.History
---@field code integer
---@field inputs integer
---@field layout integer
---@field ids integer
---@field search integer
---@field unknowable? string
---@field reads table[]
---@field tallies sparkl.Tally[]

---@param rdd sparkl.RDD
---@return sparkl.History
function core.history(rdd) end

--- A digest of a value of the driver's, functions included.
---@param value any
---@param describe fun(handle: any): string?
---@param followsBroadcasts? boolean also covers their `.value`, which the driver may have changed
---@return {digest: integer, unknowable: string?, readsAnyGlobal: boolean, accumulators: sparkl.Accumulator[]}
function core.fingerprint(value, describe, followsBroadcasts) end

--- Says which of these reads has changed, if one has.
---@param reads table[]
---@return string?
function core.changedRead(reads) end

--- Calls a function, and returns the notes of its jobs and of what it read itself.
---@param sc sparkl.Context
---@param body fun()
---@return table[]
function core.watch(sc, body) end

--- Applies the notes of an earlier run to the accumulators.
---@param sc sparkl.Context
---@param notes table[]
function core.replay(sc, notes) end

--- The last id given to an RDD, after raising it to `least`.
---@param sc sparkl.Context
---@param least? integer
---@return integer
function core.lastId(sc, least) end

--- Uses up this many ids of accumulators, and returns the last one used.
---@param count integer
---@return integer
function core.takeAccumulatorIds(count) end

--- Takes out of an accumulator what the operations from this one on have added, and returns its sum.
---@param id integer
---@param firstOperation integer
---@return any
function core.withdraw(id, firstOperation) end

--- Makes a record the current content of a shelf.
---@param shelf string
---@param origin table
---@param isDraft boolean whether not to wait for the disk: see runtime/storage/shelf.h
function core.publish(shelf, origin, isDraft) end

---@param shelf string
---@return boolean hadOne
function core.dropDraft(shelf) end

--- Sends the user a message.
---@param sc sparkl.Context
---@param text string
function core.tell(sc, text) end

---@param rdd sparkl.RDD
---@return string?
function core.checkpointPath(rdd) end

--- For each of the host's input formats, whether it gives pairs.
---@param sc sparkl.Context
---@return table<string, boolean>
function core.hostFormats(sc) end

return core
