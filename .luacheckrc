std = "lua54"
max_line_length = 120

-- The interpreter gives scripts these globals.
local script = { read_globals = { "sc", "sparkl" } }
files["jobs"] = script
files["tests"] = script
files["bindings/embed/examples"] = script
