-- goro_lua cases.lua CASE
local cases = {}
local slow = os.getenv("GORO_TEST_SLOW")

local function fails_with(text, ok, message)
  assert(not ok and message:find(text, 1, true), message)
end

-- What f(...) returns in another interpreter.
local function elsewhere(f, ...)
  local reply = chan()
  go(function(...) reply:send(table.pack(f(...))) end, ...)
  local results = reply:recv()
  return table.unpack(results, 1, results.n)
end

function cases.twenty_thousand_interpreters_wait_on_a_few_threads()
  local count = slow and 500 or 20000
  local start, results = chan(), chan()
  for i = 1, count do
    go(function()
      -- It waits below several of liblua's C frames.
      string.gsub("x", ".", function() start:recv() end)
      results:send(i)
    end)
  end
  while waiting() < count do sleep(0.01) end
  local _, threads = waiting()
  assert(threads < count / 10, threads .. " threads")
  start:close()
  local sum = 0
  for _ = 1, count do sum = sum + results:recv() end
  assert(sum == count * (count + 1) // 2)
end

function cases.endless_scripts_stop()
  local function spin() while true do end end
  for _, endless in ipairs {
    spin,
    function() while true do pcall(spin) end end,
    function() coroutine.wrap(spin)() end,
    function() while true do coroutine.resume(coroutine.create(spin)) end end,
    function() go(spin) go(function() go(spin) end) end,
    function() deadline(math.huge, spin) spin() end,
    function() chan():recv() end,
    function() sleep(math.huge) end,
  } do
    fails_with("deadline exceeded", deadline(0.02, endless))
  end
  assert(select(3, deadline(3600, function(a, b) return b, a end, 1, 2)) == 1)
end

function cases.runaway_recursion_is_an_error()
  local function substitute() return (string.gsub("x", ".", substitute)) end
  local function sort() table.sort({1, 2}, sort) end
  local function nest() return coroutine.wrap(nest)() end
  local function plain() return 1 + plain() end
  for _, runaway in ipairs {substitute, sort, nest, plain} do
    fails_with("stack overflow", elsewhere(pcall, runaway))
  end
end

function cases.values_are_copied_whole()
  local function factorial(n) return n < 2 and 1 or n * factorial(n - 1) end
  local value = setmetatable({1, 2.5, "a\0b", [true] = false, f = factorial, ch = chan()},
                             {__index = {inherited = 7}})
  value.self = value
  local copy = elsewhere(function(v) return v end, value)
  assert(copy ~= value and copy.self == copy and copy.ch == value.ch and copy.inherited == 7)
  assert(math.type(copy[1]) == "integer" and copy[2] == 2.5 and copy[3] == "a\0b")
  assert(copy[true] == false and copy.f(5) == 120)
  fails_with("a thread cannot leave", pcall(go, print, {coroutine.create(print)}))
end

function cases.deep_values_get_more_stack()
  local depth, list = slow and 10000 or 100000, nil
  for _ = 1, depth do list = {list} end
  list = elsewhere(function(copy) return copy end, list)
  for _ = 1, depth do list = list[1] end
  assert(list == nil)

  -- The error leaves the added stacks by a longjmp.
  list = io.stdout
  for _ = 1, depth do list = {list} end
  fails_with("cannot leave", pcall(go, print, list))
end

function cases.choose_takes_one_case()
  local empty, room = chan(), chan(1)
  assert(choose({empty}, 0) == nil and choose({empty}, 0.001) == nil)
  assert(choose {empty, {room, "word"}} == 2 and #room == 1)
  local index, value, ok = choose {{room, "no room"}, empty, room}
  assert(index == 3 and value == "word" and ok and #room == 0)
  assert(empty:close() and not empty:close())
  index, value, ok = choose {room, empty}
  assert(index == 2 and value == nil and ok == false)
  fails_with("closed channel", pcall(choose, {{empty, 1}}))
  fails_with("case 2 is neither", pcall(choose, {room, 5}))
  room:send("never received")
end

function cases.an_error_in_a_child_stops_the_rest()
  fails_with("the child failed", deadline(math.huge, function()
    go(function() while true do end end)
    go(error, "the child failed")
    sleep(math.huge)
  end))
end

cases[...]()
