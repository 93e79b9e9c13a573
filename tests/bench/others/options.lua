-- Prices an Asian call option by simulating paths of the share's price.
local market = { spot = 100, strike = 105, rate = 0.03, volatility = 0.2, years = 1, steps = 12 }
local paths = assert(io.open(arg[1] .. "/samples.txt")):read("n") // 200

local function gaussian()
  local u, v, s
  repeat
    u, v = 2 * math.random() - 1, 2 * math.random() - 1
    s = u * u + v * v
  until s > 0 and s < 1
  return u * math.sqrt(-2 * math.log(s) / s)
end

local function payoff()
  local dt = market.years / market.steps
  local drift = (market.rate - market.volatility ^ 2 / 2) * dt
  local price, total = market.spot, 0
  for _ = 1, market.steps do
    price = price * math.exp(drift + market.volatility * math.sqrt(dt) * gaussian())
    total = total + price
  end
  return math.max(total / market.steps - market.strike, 0)
end

local payoffs = sc:range(1, paths, 1, 16):map(payoff)
print(string.format("%.4f", math.exp(-market.rate * market.years) * payoffs:mean()))
