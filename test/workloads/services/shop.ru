# frozen_string_literal: true

# The same as shop_app.py, for Rack.
class Shop
  def price_basket
    total = item = 0
    total += item % 7 while (item += 1) < 270_000
    total
  end

  def add_tax
    total = item = 0
    total += item % 7 while (item += 1) < 90_000
    total
  end

  def handle_order
    (price_basket + add_tax).to_s
  end

  def call(_env)
    [200, {}, [handle_order]]
  end
end

run Shop.new
