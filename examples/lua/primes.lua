-- The concurrent prime sieve: one interpreter for each prime, until a deadline or the count is met.
local count = tonumber(... or 10)

local function filter(prime, input, output)
  for n in input.recv, input do
    if n % prime ~= 0 then output:send(n) end
  end
end

local ok, reason = deadline(10, function()
  local numbers = chan()
  go(function(output)
    for n = 2, math.maxinteger do output:send(n) end
  end, numbers)

  for _ = 1, count do
    local prime = numbers:recv()
    print(prime)
    local rest = chan()
    go(filter, prime, numbers, rest)
    numbers = rest
  end
  error("enough", 0) -- cancels the goroutines
end)
assert(not ok and reason == "enough", reason)
