-- The pairs in version-1, a named checkpoint that every release must open. Never write that folder again.
return function(Point)
  return {
    { "string", ("long and compressible "):rep(20) .. "\0\255" },
    { 1, math.mininteger },
    { 1 << 40, -7 },
    { 2.5, -0.0 },
    { true, false },
    { false, math.huge },
    { { 1, "key" }, { 1, nil, 3, sparkl.null } },
    { { x = 1 }, { name = "map", [2.5] = { nested = {} }, [100] = true } },
    { "object", setmetatable({ x = 1, y = 2.0 }, Point) },
  }
end
