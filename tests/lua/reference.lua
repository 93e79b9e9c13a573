--- Makes the reference in docs/api.md from the comments in lua/sparkl. To bring it up to date, run
--- `build/sparkl tests/lua/reference.lua` from the top of the checkout.
local manual = require("sparkl.manual")

local reference = { path = "docs/api.md" }

local MARKER = "<!-- The rest is generated from lua/sparkl by: build/sparkl tests/lua/reference.lua -->\n"

local SECTIONS = {
  { "The context", "context" },
  { "Reading files", "files", "input" },
  { "Transforming records", "rdd" },
  { "Transforming partitions", "partitions" },
  { "Sampling", "sampling" },
  { "Grouping and joining", "keyed", "shorthands" },
  { "Sorting and ranking", "sorting" },
  { "Partitioners", "partitioners" },
  { "Actions", "actions", "show" },
  { "Statistics", "statistics" },
  { "Saving", "saves" },
  { "Caching and checkpoints", "storage" },
  { "Lineage", "lineage" },
  { "Helpers", "helpers", "json" },
}

---@param module string
---@return string title
local function sectionOf(module)
  for _, section in ipairs(SECTIONS) do
    for i = 2, #section do
      if "sparkl." .. section[i] == module then return section[1] end
    end
  end
  error(("tests/lua/reference.lua has no section for %s"):format(module))
end

---@param types sparkl.ManualType[]
---@return string
local function listTypes(types)
  local parts = {}
  for i, item in ipairs(types) do
    local text = (item.name and item.name .. ": " or "") .. item.type:gsub("sparkl%.", "")
    parts[i] = ("`%s`%s"):format(text, item.note ~= "" and (" (%s)"):format(item.note) or "")
  end
  return table.concat(parts, ", ")
end

---@param entry sparkl.ManualEntry
---@return string
local function render(entry)
  local takes, gives, types = listTypes(entry.types.params), listTypes(entry.types.returns), {}
  if takes ~= "" then table.insert(types, ("Takes %s."):format(takes)) end
  if gives ~= "" then table.insert(types, ("Returns %s."):format(gives)) end
  local parts = { ("#### `%s`"):format(entry.call), entry.summary }
  if entry.details ~= "" then parts[2] = entry.summary .. "\n" .. entry.details end
  if #types > 0 then parts[3] = table.concat(types, " ") end
  parts[#parts + 1] = ("```lua\n%s\n```"):format(entry.example)
  return table.concat(parts, "\n\n")
end

--- The page as it should be.
---@param page string the page as it is
---@return string
function reference.updated(page)
  local grouped = {}
  for _, entry in ipairs(manual.entries()) do
    local title = sectionOf(entry.module)
    grouped[title] = grouped[title] or {}
    table.insert(grouped[title], entry)
  end
  local index, body = { "| Section | Functions |", "|---|---|" }, {}
  for _, section in ipairs(SECTIONS) do
    local title, names = section[1], {}
    body[#body + 1] = "### " .. title
    for i, entry in ipairs(grouped[title] or {}) do
      names[i] = ("`%s`"):format(entry.class:find("^sparkl") and entry.call:match("[^(]+") or entry.name)
      body[#body + 1] = render(entry)
    end
    index[#index + 1] = ("| [%s](#%s) | %s |"):format(title, title:lower():gsub(" ", "-"), table.concat(names, " "))
  end
  local written = page:sub(1, assert(select(2, page:find(MARKER, 1, true)), "the marker is missing"))
  return ("%s\n%s\n\n%s\n"):format(written, table.concat(index, "\n"), table.concat(body, "\n\n"))
end

if ... == "reference" then return reference end
local page = reference.updated(require("harness").read(reference.path))
assert(assert(io.open(reference.path, "wb")):write(page)):close()
