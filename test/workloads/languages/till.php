<?php

// The same as till.py, which says what it does.

define('TURNS', (int) (getenv('TURNS') ?: 10000));
const DEPTH = 250;
$spans = [];

function spin($calls)
{
    $turns = TURNS;
    $start = hrtime(true);
    for ($turn = 0; $turn < $turns; $turn++) {
        continue;
    }
    $GLOBALS['spans'][] = [getmypid(), $start, hrtime(true), "$calls;spin"];
}

class Till
{
    public function scan()
    {
        spin('checkout;scan');
    }

    public function price()
    {
        spin('checkout;price');
    }

    public static function pack()
    {
        spin('checkout;pack');
    }
}

function checkout()
{
    static $random = 1;
    $random = $random * 48271 % 2147483647;
    if ($random % 10 < 5) {
        (new Till())->scan();
    } elseif ($random % 10 < 8) {
        (new Till())->price();
    } else {
        Till::pack();
    }
}

function größe()
{
    价格();
}

function 价格()
{
    spin('größe;价格');
}

function descend($depth = DEPTH)
{
    if ($depth > 1) {
        descend($depth - 1);
        return;
    }
    for ($turn = 0; $turn < 20; $turn++) {
        spin(implode(';', array_fill(0, DEPTH, 'descend')));
    }
}

function produce()
{
    for ($turn = 0; $turn < 10; $turn++) {
        yield spin('consume;produce');
    }
}

function consume()
{
    iterator_count(produce());
}

function serve()
{
    for ($turn = 0; $turn < 50; $turn++) {
        spin('serve');
        PHP_VERSION_ID >= 80100 && Fiber::suspend();
    }
}

function take_turns()
{
    if (PHP_VERSION_ID < 80100) {
        serve();
        return;
    }
    $fiber = new Fiber('serve');
    for ($fiber->start(); !$fiber->isTerminated();) {
        $fiber->resume();
    }
}

function called_back()
{
    bridge_right();
    spin('call_relay;called_back');
}

function call_left()
{
    bridge_left();
}

function call_relay()
{
    bridge_relay('called_back');
}

function cross()
{
    call_left();
    call_relay();
}

function cross_deeply($depth = DEPTH)
{
    if ($depth > 1) {
        array_map('cross_deeply', [$depth - 1]);
        return;
    }
    for ($turn = 0; $turn < 20; $turn++) {
        cross();
    }
}

// A named function lasts until the end of its request, but a file's own code is freed at once.
function make()
{
    static $count = 0;
    $count++;
    $lines = str_repeat("\n", $count % 7 + 1);
    file_put_contents("made_$count.php", "<?php{$lines}spin('make;made_$count');");
    include "made_$count.php";
    unlink("made_$count.php");
}

function collect()
{
    for ($turn = 0; $turn < 1000; $turn++) {
        $ring = new stdClass();
        $ring->next = $ring;
    }
    gc_collect_cycles();
}

function doze()
{
    usleep(50000);
}

function cpu_time()
{
    $used = getrusage();
    return $used['ru_utime.tv_sec'] + $used['ru_stime.tv_sec']
        + ($used['ru_utime.tv_usec'] + $used['ru_stime.tv_usec']) / 1e6;
}

function repeat($work, $seconds)
{
    for ($until = cpu_time() + $seconds; cpu_time() < $until;) {
        for ($turn = 0; $turn < 10; $turn++) {
            $work();
        }
    }
}

function save()
{
    $out = fopen('spans', 'a');
    foreach ($GLOBALS['spans'] as $span) {
        fwrite($out, implode(' ', $span) . "\n");
    }
    fclose($out);
    $GLOBALS['spans'] = [];
}

function in_children($seconds)
{
    for ($turn = 0; $turn < round($seconds / 0.2); $turn++) {
        if (bridge_fork()) {
            repeat('checkout', 0.2);
            save();
            exit(0);
        }
    }
}

function obey($name, $seconds)
{
    if ($name === 'in_threads' || $name === 'in_children') {
        in_children($seconds);
    } elseif ($name === 'doze') {
        for ($turn = 0; $turn < round($seconds / 0.05); $turn++) {
            doze();
        }
    } else {
        repeat($name, $seconds);
    }
    save();
}

function wait_for_order()
{
    echo "ready\n";
    return fgets(STDIN);
}

if ($argc > 1) {
    obey($argv[1], $argv[2]);
} else {
    while ($order = wait_for_order()) {
        obey(...explode(' ', trim($order)));
    }
}
