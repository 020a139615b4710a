<?php

// The same as shop_app.py.

function price_basket()
{
    for ($total = $item = 0; $item < 600000; $item++) {
        $total += $item % 7;
    }
    return $total;
}

function add_tax()
{
    for ($total = $item = 0; $item < 200000; $item++) {
        $total += $item % 7;
    }
    return $total;
}

function handle_order()
{
    return price_basket() + add_tax();
}

echo handle_order();
