--- The report's style sheet.
return [[
:root { color-scheme: light dark;
  --ink: #1d2330; --dim: #667085; --rule: #e2e6ec; --page: #f5f6f8; --card: #fff; --warn: #a34e00; --bad: #c62828; }
@media (prefers-color-scheme: dark) { :root {
  --ink: #e6e9ef; --dim: #98a2b3; --rule: #323947; --page: #13161c; --card: #1c2029; --warn: #f5b05c; --bad: #f2706c;
} }
.c0 { --stage: #3573c9; } .c1 { --stage: #d9731a; } .c2 { --stage: #22916b; } .c3 { --stage: #8b5cc7; }
.c4 { --stage: #c2528b; } .c5 { --stage: #1b8fa6; } .c6 { --stage: #96820f; } .c7 { --stage: #8a6a55; }
.skipped { --stage: #8a93a3; opacity: .6; }

body { max-width: 1160px; margin: 0 auto; padding: 20px 24px; background: var(--page); color: var(--ink);
  font: 13.5px/1.45 system-ui, sans-serif; font-variant-numeric: tabular-nums; }
header { display: flex; gap: 12px; align-items: center; }
h1 { margin: 0; font-size: 20px; overflow-wrap: anywhere; }
h2 { margin: 0 0 8px; color: var(--dim); font-size: 11.5px; letter-spacing: .06em; text-transform: uppercase; }
p { margin: 2px 0; }
pre { margin: 6px 0; font: 12.5px/1.45 ui-monospace, monospace; white-space: pre-wrap; overflow-wrap: anywhere; }
section, .tiles div, #failure { margin-top: 10px; padding: 12px 16px; border: 1px solid var(--rule); border-radius: 8px;
  background: var(--card); }
#failure { border-left: 4px solid var(--bad); }
.status { padding: 1px 10px; border-radius: 10px; background: #1c7c5b; color: #fff; font-size: 12px; font-weight: 600; }
.status.failed { background: #c62828; }
.tiles { display: grid; grid-template-columns: repeat(auto-fit, minmax(150px, 1fr)); gap: 0 10px; }
.tiles b { display: block; font-size: 21px; }
.dim, .site { color: var(--dim); fill: var(--dim); }
.warning { color: var(--warn); fill: var(--warn); }
.chip { display: inline-block; min-width: 14px; margin-right: 7px; padding: 0 3px; border-radius: 4px;
  background: var(--stage); color: #fff; font-size: 12px; font-weight: 600; text-align: center; }
.scroll { overflow-x: auto; }

ul#findings { display: grid; grid-template-columns: fit-content(40%) 1fr; gap: 7px 20px; margin: 0; padding: 0; }
#findings li { display: contents; overflow-wrap: anywhere; }
.cause { color: var(--warn); font-weight: 600; }
table { width: 100%; border-collapse: collapse; font-size: 12.5px; }
th, td { padding: 4px 0 4px 12px; text-align: right; white-space: nowrap; vertical-align: baseline; }
th { color: var(--dim); font-weight: 500; }
th[title] { cursor: help; }
tr + tr { border-top: 1px solid var(--rule); }
.left { text-align: left; }
.left:first-child { padding-left: 0; }
.prose { width: 100%; text-align: left; white-space: normal; }
.bar { width: 14%; min-width: 40px; }
.bar div { min-width: 1px; height: 9px; border-radius: 2px; background: var(--stage); }
summary { padding: 3px 0; cursor: pointer; }

svg { display: block; fill: var(--ink); font-size: 11.5px; }
.graph { margin-top: 4px; }
.middle { text-anchor: middle; }
.end { text-anchor: end; }
.strong { font-weight: 600; }
.grid { stroke: var(--rule); }
.task { fill: var(--stage); }
.task.failed { fill: var(--bad); }
.number { fill: #fff; font-weight: 600; pointer-events: none; }
.task:hover { opacity: .7; }
.box { fill: none; stroke: var(--stage); }
.head { fill: var(--stage); opacity: .16; }
.edge { fill: none; stroke: var(--dim); stroke-width: 1.3; }
]]
